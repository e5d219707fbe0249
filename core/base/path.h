/* Paths that start from another. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include "base/memory.h"

/* `name` as seen from the folder that holds `file`; "." gives that folder. */
const char *path_beside(const char *file, const char *name, Arena *arena, LoomError *error);

/* Whether both lead to one file, which exists. */
bool same_file(const char *first, const char *second);

#endif
