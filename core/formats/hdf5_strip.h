/* Some rows of an HDF5 array in memory, fetched in the quickest way that its storage allows. */
#ifndef FORMATS_HDF5_STRIP_H
#define FORMATS_HDF5_STRIP_H

#include "base/memory.h"
#include "formats/hdf5_file.h"

/* Zeroed, it is empty. */
typedef struct {
    int64_t first, end; /* rows */
    Workspace rows, packed;
} Hdf5Strip;

/* Makes the strip hold `row`, which must exist. */
bool hdf5_strip_move(Hdf5Strip *strip, const Hdf5Array *array, int64_t row, LoomError *error);

void hdf5_strip_free(Hdf5Strip *strip);

#endif
