#include "base/shipped.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/path.h"

/* The program or shared library that holds this code. Its folder is right even if it is gone. */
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

/* The first of these folders, as seen from our own file, that holds `landmark`; or NULL. */
static const char *find_folder(const char *const *ways, const char *landmark, Arena *arena)
{
    LoomError ignored;
    char file[PATH_MAX], folder[PATH_MAX];
    for (bool placed = find_own_file(file); placed && *ways; ways++) {
        const char *way = path_beside(file, *ways, arena, &ignored);
        if (way && kind_of(arena_printf(arena, &ignored, "%s/%s", way, landmark)) &&
            realpath(way, folder))
            return arena_printf(arena, &ignored, "%s", folder);
    }
    return NULL;
}

const char *shipped_folder(Shelf shelf, Arena *arena)
{
    /* From Python's package, bin/ or lib/, lib/ARCHITECTURE/, build/, build/KIND/, and anywhere. */
    static const char *const ways[] = {
        "share/evloom", "../share/evloom",         "../../share/evloom", "..",
        "../..",        "/usr/local/share/evloom", "/usr/share/evloom",  NULL};
    /* It is known by its graphs, since another "models" may well lie near a program. */
    const char *root = find_folder(ways, "graphs/parts/hybrid.json", arena);
    return root ? arena_printf(arena, &(LoomError){0}, "%s/%s", root, shelf.folder) : NULL;
}

const char *shipped_module(const char *name, Arena *arena)
{
    /* From a build, from Python's package, from bin/ or lib/, and from lib/ARCHITECTURE/. */
    static const char *const ways[] = {".", "lib/evloom", "../lib/evloom", "../../lib/evloom",
                                       NULL};
    const char *folder = find_folder(ways, name, arena);
    return folder ? arena_printf(arena, &(LoomError){0}, "%s/%s", folder, name) : NULL;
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

const char *shipped_name(Shelf shelf, const char *path, Arena *arena)
{
    char real[PATH_MAX];
    const char *folder = shipped_folder(shelf, arena);
    size_t length = folder ? strlen(folder) : 0;
    bool inside =
        folder && realpath(path, real) && strncmp(real, folder, length) == 0 && real[length] == '/';
    return inside ? arena_printf(arena, &(LoomError){0}, "%s", real + length + 1) : NULL;
}

const char *shipped_unless_copied(Shelf shelf, const char *path, const char *name,
                                  const char *naming, const char *own, Arena *arena)
{
    LoomError ignored;
    const char *found = shipped_unless_there(shelf, path, name, arena);
    /* A copied part names its neighbours, which need not have been copied with it. */
    const char *part = kind_of(found) ? NULL : arena_printf(arena, &ignored, "parts/%s", name);
    if (part && !strchr(name, '/') && !same_file(naming, own))
        found = shipped_unless_there(shelf, path, part, arena);
    bool spelt_out = found == path && same_file(naming, own);
    const char *within = spelt_out ? NULL : shipped_name(shelf, found, arena);
    const char *copy = within ? path_beside(own, within, arena, &ignored) : NULL;
    bool copied = kind_of(copy) == S_IFREG && !same_file(copy, own) && !same_file(copy, naming);
    return copied && !shipped_name(shelf, own, arena) ? copy : found;
}

const char *shipped_weights(const char *path, Arena *arena)
{
    bool own = strchr(path, '.') && !strchr(path, '/');
    return own ? path : shipped_unless_there((Shelf){"models", ".safetensors"}, path, path, arena);
}
