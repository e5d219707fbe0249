/* What a folder holds. */
#ifndef BASE_LISTING_H
#define BASE_LISTING_H

#include "base/memory.h"

/* A folder's entries but for the hidden ones, in strcmp's order. It lasts as long as the arena. */
typedef struct {
    const char *path;
    const char **names;
    size_t count;
} Listing;

bool folder_list(const char *path, Arena *arena, Listing *listing, LoomError *error);

/* An entry's whole path, or NULL with an error. */
const char *listing_path(const Listing *listing, size_t index, Arena *arena, LoomError *error);

/* By a shell pattern, with @(a|b), in any letter case. */
bool name_matches(const char *name, const char *pattern);

/* The first name that matches, or NULL. */
const char *listing_match(const Listing *listing, const char *pattern);

/* Both follow links. */
bool is_folder(const char *path);
bool is_file(const char *path);

#endif
