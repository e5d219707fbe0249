/* What an open HDF5 array keeps between reads. */
#ifndef FORMATS_HDF5_ROWS_H
#define FORMATS_HDF5_ROWS_H

#include "formats/hdf5_file.h"

typedef struct Hdf5Strip Hdf5Strip;

Hdf5Strip *hdf5_strip_new(LoomError *error);

/* NULL is harmless. */
void hdf5_strip_free(Hdf5Strip *strip);

#endif
