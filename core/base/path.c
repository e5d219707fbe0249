#include "base/path.h"

#include <string.h>
#include <sys/stat.h>

const char *path_beside(const char *file, const char *name, Arena *arena, LoomError *error)
{
    int length = *name == '/' ? 0 : (int)(basename(file) - file);
    return arena_printf(arena, error, "%.*s%s", length, file, name);
}

bool same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}
