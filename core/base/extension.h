/* Kinds of file, by the ends of their names. */
#ifndef BASE_EXTENSION_H
#define BASE_EXTENSION_H

#include <stdbool.h>

/* Whether the path ends with one of ".png|.gif", in any letter case. */
bool has_extension(const char *path, const char *extensions);

/* The length of the path without its last name's extension, if that has one. */
int stem_length(const char *path);

#endif
