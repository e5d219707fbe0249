#include "base/shipped.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

/* The program or shared library that holds this code. Its folder is right even once it is deleted.
 */
static bool find_own_file(char path[PATH_MAX])
{
    static const char landmark = 0;
    Dl_info about;
    struct link_map *map = NULL;
    if (dladdr1(&landmark, &about, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name)
        return realpath(map->l_name, path);
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
    return length > 0;
}

static mode_t kind_of(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

/* The folder is known by its graphs, since another "models" may well lie near a program. */
static const char *find_root(Arena *arena)
{
    /* From bin/ or lib/, from lib/ARCHITECTURE/, from build/ and build/KIND/, and from anywhere. */
    static const char *const ways[] = {
        "../share/evloom", "../../share/evloom",      "..",
        "../..",           "/usr/local/share/evloom", "/usr/share/evloom"};
    LoomError ignored;
    char file[PATH_MAX], *root = NULL;
    bool placed = find_own_file(file);
    for (size_t i = 0; placed && !root && i < COUNT_OF(ways); i++) {
        int length = *ways[i] == '/' ? 0 : (int)(basename(file) - file);
        const char *way = arena_printf(arena, &ignored, "%.*s%s", length, file, ways[i]);
        if (way && kind_of(arena_printf(arena, &ignored, "%s/graphs/parts/hybrid.json", way)))
            root = realpath(way, NULL);
    }
    const char *kept = root ? arena_printf(arena, &ignored, "%s", root) : NULL;
    free(root);
    return kept;
}

const char *shipped_folder(Shelf shelf, Arena *arena)
{
    const char *root = find_root(arena);
    return root ? arena_printf(arena, &(LoomError){0}, "%s/%s", root, shelf.folder) : NULL;
}

const char *shipped_unless_there(Shelf shelf, const char *path, const char *name, Arena *arena)
{
    bool there = kind_of(path) && kind_of(path) != S_IFDIR;
    const char *folder = there || strchr("/.", *name) ? NULL : shipped_folder(shelf, arena);
    if (!folder)
        return path;
    size_t length = strlen(shelf.folder);
    if (strncmp(name, shelf.folder, length) == 0 && name[length] == '/')
        name += length + 1;
    const char *shipped = arena_printf(arena, &(LoomError){0}, "%s/%s%s", folder, name,
                                       strchr(name, '.') ? "" : shelf.extension);
    return kind_of(shipped) == S_IFREG ? shipped : path;
}
