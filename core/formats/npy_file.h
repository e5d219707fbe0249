/* Small NumPy files, read whole: a .npy, or one array of a .npz. */
#ifndef FORMATS_NPY_FILE_H
#define FORMATS_NPY_FILE_H

#include <evloom/node.h>

enum {
    NPY_FILE_MAX_BYTES = 256 << 20
};

/* The bytes of the .npy for the array of this name. Give them to free(). */
void *npz_read(const char *path, const char *name, size_t *bytes, LoomError *error);

/* The values of a plain array of integers. Give them to free(). */
int64_t *npy_read_integers(const char *path, size_t *count, LoomError *error);

#endif
