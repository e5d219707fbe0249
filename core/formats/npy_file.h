/* Small NumPy files, read whole: a .npy, or one array of a .npz. */
#ifndef FORMATS_NPY_FILE_H
#define FORMATS_NPY_FILE_H

#include <evloom/node.h>

#include "formats/bytes.h"

enum {
    NPY_FILE_MAX_BYTES = 256 << 20,
    NPZ_SMALL_BYTES = 4096,
    NPZ_MOST_VISITED = 10000,
};

/* The bytes of the .npy for the array of this name. Give them to free(). */
void *npz_read(const char *path, const char *name, size_t *bytes, LoomError *error);

typedef void NpzVisitor(void *context, const char *name, Bytes npy);

/* Shows each array whose .npy has up to NPZ_SMALL_BYTES. */
bool npz_visit_small(const char *path, NpzVisitor *visit, void *context, LoomError *error);

/* The values of a plain array of integers. Give them to free(). */
int64_t *npy_read_integers(const char *path, size_t *count, LoomError *error);

#endif
