/* A table of events in HDF5: a dataset for each column, or one that is compound or N x 4. */
#ifndef FORMATS_HDF5_TABLE_H
#define FORMATS_HDF5_TABLE_H

#include "formats/hdf5_strip.h"
#include "formats/table.h"

enum {
    HDF5_PATH_BYTES = 256
};

/* Zeroed, it is closed. */
typedef struct {
    char group[HDF5_PATH_BYTES]; /* in which its datasets lie, with a slash at the end */
    int array_count;
    Hdf5Array arrays[COLUMN_ROLES];
    int64_t rows;
    int column_count;
    NumberType types[TABLE_MAX_COLUMNS];
    size_t offsets[TABLE_MAX_COLUMNS];                 /* in a row of their array */
    char titles[TABLE_MAX_COLUMNS][TABLE_TITLE_BYTES]; /* empty in an N x 4 array */

    Hdf5Strip strips[COLUMN_ROLES]; /* of each array, or of each column of ECF */
    const Source *file;             /* if its rows may be mapped */
    uint8_t *chunk;                 /* for ECF, whose strips are its chunks */
} Hdf5Table;

/* Offers each table in the file as a stream, and opens the chosen one. Close it even on failure. */
bool hdf5_table_open(Hdf5Table *table, Decoder *decoder, hid_t file, LoomError *error);

/* Shows at least one row from `row` on, which must exist. */
bool hdf5_table_view(Hdf5Table *table, int64_t row, Column *columns, size_t *count,
                     LoomError *error);

void hdf5_table_close(Hdf5Table *table);

#endif
