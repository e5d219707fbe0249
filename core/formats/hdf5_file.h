/* HDF5 files and their arrays. Any thread may call these. */
#ifndef FORMATS_HDF5_FILE_H
#define FORMATS_HDF5_FILE_H

#include <hdf5.h>

#include "formats/hdf5_filters.h"
#include "formats/table_search.h"

enum {
    HDF5_MAX_RANK = 4,
    HDF5_MAX_CHUNK_BYTES = 64 << 20,
};

/* Opens a file to read, or creates one. A failure is negative. */
hid_t hdf5_open(const char *path, bool create, LoomError *error);

/* Whether all has reached the file. A failure of hdf5_open(), or 0, is harmless. */
bool hdf5_close(hid_t file);

/*
 * Lists the file's datasets, with their paths in the arena. `unreadable` gets the reason if some
 * cannot be opened; that is a failure if one of them may belong to the events.
 */
bool hdf5_list(hid_t file, Arena *arena, ArrayList *arrays, LoomError *unreadable,
               LoomError *error);

/* Whether this path leads to a dataset inside the file. */
bool hdf5_has_array(hid_t file, const char *path);

/* An attribute that is one text or number, as text. It is empty if there is none such. */
void hdf5_read_attribute(hid_t file, const char *path, const char *name, char *text, size_t room);

/* Zeroed, it is closed. */
typedef struct {
    hid_t dataset;
    hid_t type; /* of an item in memory */
    int rank;
    int along; /* the axis that counts rows: 0, or 1 for a matrix that has a row for each column */
    hsize_t shape[HDF5_MAX_RANK];
    hsize_t chunk[HDF5_MAX_RANK]; /* zeros unless it is chunked */
    size_t item_bytes, row_bytes;
    Hdf5Filters filters;
    struct Hdf5Strip *strip; /* the rows last fetched */
} Hdf5Array;

/* Close it even if this fails. */
bool hdf5_array_open(Hdf5Array *array, hid_t file, const char *path, LoomError *error);
bool hdf5_array_open_along(Hdf5Array *array, hid_t file, const char *path, int along,
                           LoomError *error);

/* Some rows in memory, as the array with fewer of them, until the next call. */
typedef struct {
    int64_t first, end;
    const uint8_t *at;
} Hdf5Rows;

/* Gives rows among which is `row`, which must exist. */
bool hdf5_array_view(const Hdf5Array *array, int64_t row, Hdf5Rows *rows, LoomError *error);

/* For an array along its first axis. */
bool hdf5_array_read(const Hdf5Array *array, int64_t first, size_t rows, void *into,
                     LoomError *error);

/*
 * The chunk at `offset` as it is stored. `skipped` gets a bit for each filter that was not applied.
 * Fails if it was never written, or cannot be read.
 */
bool hdf5_read_chunk(const Hdf5Array *array, const hsize_t *offset, Workspace *room, Bytes *chunk,
                     uint32_t *skipped, LoomError *error);

void hdf5_array_close(Hdf5Array *array);

/* Fails for types that are not a single number. */
bool hdf5_number_type(hid_t type, NumberType *number);

/* Gives the members of a compound type that are numbers, and their count; -1 for other types. */
int hdf5_list_fields(hid_t type, char (*titles)[TABLE_TITLE_BYTES], NumberType *types,
                     size_t *offsets);

/* Reads a dataset of one number, and leaves `value` as it is if there is no such dataset. */
bool hdf5_read_integer(hid_t file, const char *path, int64_t *value, LoomError *error);

#endif
