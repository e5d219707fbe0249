/* Files that are read and written at given places, by their descriptors. */
#ifndef FORMATS_DESCRIPTOR_H
#define FORMATS_DESCRIPTOR_H

#include <evloom/node.h>

/* These two fail unless all the bytes pass. The caller adds which file it was. */
bool descriptor_read(int descriptor, int64_t offset, void *bytes, size_t count, LoomError *error);
bool descriptor_write(int descriptor, int64_t offset, const void *bytes, size_t count,
                      LoomError *error);

/* Makes a private, empty file in $TMPDIR and gives its descriptor, or -1. `path` has PATH_MAX. */
int temporary_file(char *path, LoomError *error);

#endif
