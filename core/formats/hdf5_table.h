/* A table of events in HDF5: a dataset for each column, or one that is compound or a matrix. */
#ifndef FORMATS_HDF5_TABLE_H
#define FORMATS_HDF5_TABLE_H

#include "formats/hdf5_file.h"

/* Zeroed, it is closed. */
typedef struct {
    const char *path;  /* of the dataset that has the times */
    const char *group; /* in which that lies, with a slash at the end */
    int array_count;
    Hdf5Array arrays[COLUMN_ROLES];
    int64_t rows;
    TableHead head;
    NumberType types[TABLE_MAX_COLUMNS];
    size_t offsets[TABLE_MAX_COLUMNS]; /* in a row of their array */

    /* One chunk of ECF: as it is stored, and its events, which begin at a row. */
    Workspace ecf_chunk;
    LoomEvents ecf_events;
    int64_t ecf_first;
} Hdf5Table;

/* Offers each table in the file as a stream, and opens the chosen one. Close it even on failure. */
bool hdf5_table_open(Hdf5Table *table, Decoder *decoder, hid_t file, LoomError *error);

/* Shows at least one row from `row` on, which must exist. */
bool hdf5_table_view(Hdf5Table *table, int64_t row, Column *columns, size_t *count,
                     LoomError *error);

void hdf5_table_close(Hdf5Table *table);

#endif
