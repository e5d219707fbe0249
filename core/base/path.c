#include "base/path.h"

#include <string.h>

const char *path_beside(const char *file, const char *name, Arena *arena, LoomError *error)
{
    int length = *name == '/' ? 0 : (int)(basename(file) - file);
    return arena_printf(arena, error, "%.*s%s", length, file, name);
}
