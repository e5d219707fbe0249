/* HDF5 files and their arrays, with the compression filters that event data sets use built in. */
#ifndef FORMATS_HDF5_FILE_H
#define FORMATS_HDF5_FILE_H

#include <evloom/node.h>
#include <hdf5.h>

#include "formats/stored_number.h"

enum {
    HDF5_MAX_RANK = 4,
    HDF5_MAX_CHUNK_BYTES = 64 << 20,
    HDF5_FILTER_ECF = 36559,
};

/* Zeroed, it is closed. Its rows run along the first axis. */
typedef struct {
    hid_t dataset;
    hid_t type; /* of an item in memory */
    int rank;
    hsize_t shape[HDF5_MAX_RANK];
    size_t item_bytes, row_bytes;
    size_t chunk_rows;       /* 0 unless it is chunked */
    bool ecf;                /* its chunks are Prophesee's, which only ecf.h can read */
    bool plain, only_blosc;  /* it stores whole rows as they are in memory, or packs only those */
    const char *compression; /* or NULL */
} Hdf5Array;

/* Call it on each thread before the library, which would otherwise print its errors. */
void hdf5_quieten(void);

/* Sets "WHAT: the library's reason" and returns false. */
bool hdf5_fail(LoomError *error, const char *what);

/* Opens a file to read, or creates one. A failure is negative. Give it to H5Fclose(). */
hid_t hdf5_open(const char *path, bool create, LoomError *error);

/* Whether this path leads to a dataset inside the file. */
bool hdf5_has_array(hid_t file, const char *path);

/* Close it even if this fails. */
bool hdf5_array_open(Hdf5Array *array, hid_t file, const char *path, LoomError *error);

bool hdf5_array_read(const Hdf5Array *array, int64_t first, size_t rows, void *into,
                     LoomError *error);

void hdf5_array_close(Hdf5Array *array);

/* Fails unless the chunk unpacks to just so many bytes. */
bool hdf5_unpack_blosc(const void *chunk, size_t chunk_bytes, void *into, size_t bytes);

/* Fails for types that are not a single number. */
bool hdf5_number_type(hid_t type, NumberType *number);

/* Reads a dataset of one number, and leaves `value` as it is if there is no such dataset. */
bool hdf5_read_integer(hid_t file, const char *path, int64_t *value, LoomError *error);

#endif
