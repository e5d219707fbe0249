#include "base/listing.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Unlike alphasort(), the same in every locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool folder_list(const char *path, Arena *arena, Listing *listing, LoomError *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_shown, by_name);
    if (count < 0)
        return fail_errno(error, "cannot list %.800s", path);
    const char **names = arena_alloc(arena, (size_t)count * sizeof *names, error);
    for (int i = 0; i < count; i++) {
        if (names && !(names[i] = arena_printf(arena, error, "%s", entries[i]->d_name)))
            names = NULL;
        free(entries[i]);
    }
    free(entries);
    *listing = (Listing){path, names, names ? (size_t)count : 0};
    return names;
}

const char *listing_path(const Listing *listing, size_t index, Arena *arena, LoomError *error)
{
    return arena_printf(arena, error, "%s/%s", listing->path, listing->names[index]);
}

bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

const char *listing_match(const Listing *listing, const char *pattern)
{
    for (size_t i = 0; i < listing->count; i++)
        if (name_matches(listing->names[i], pattern))
            return listing->names[i];
    return NULL;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}
