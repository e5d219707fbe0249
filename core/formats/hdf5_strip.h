/* Some rows of an HDF5 array in memory, fetched in the quickest way that its storage allows. */
#ifndef FORMATS_HDF5_STRIP_H
#define FORMATS_HDF5_STRIP_H

#include "base/memory.h"
#include "formats/hdf5_file.h"
#include "formats/source.h"

/* Zeroed, it is empty. */
typedef struct {
    int64_t first, end; /* rows */
    const uint8_t *at;  /* the first */
    Workspace rows, packed;
    Mapping *mapping;
} Hdf5Strip;

/* Makes the strip hold `row`, which must exist. `file` may be NULL, and is then never mapped. */
bool hdf5_strip_move(Hdf5Strip *strip, const Hdf5Array *array, const Source *file, int64_t row,
                     LoomError *error);

void hdf5_strip_free(Hdf5Strip *strip);

#endif
