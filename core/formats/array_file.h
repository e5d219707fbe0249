/* Reads the table of events among named arrays that lie at known places in a file. */
#ifndef FORMATS_ARRAY_FILE_H
#define FORMATS_ARRAY_FILE_H

#include "formats/npy.h"
#include "formats/table_search.h"

enum {
    ARRAY_FILE_MAX_ARRAYS = 10000
};

typedef struct {
    int64_t offset, bytes; /* of its items, as far as the file has them */
    NumberType type;
    bool fortran_order;
    const NpyHeader *records; /* which has its fields, or NULL */
} StoredArray;

/* A format's state. Its `open` adds the arrays and then chooses; the rest is done here. */
typedef struct {
    ArrayList listed;
    LIST(StoredArray) stored;
    int64_t claimed_rows;
    TableLayout layout;

    /* Each is an array, or a column of one, whose rows follow one another in the file. */
    struct ArrayBlock {
        int64_t offset;
        size_t row_bytes;
        uint8_t *strip;
    } blocks[TABLE_MAX_COLUMNS];
    int block_count, column_count;
    Column columns[TABLE_MAX_COLUMNS]; /* at the start of the strips */
    int64_t strip_first, strip_end;
    bool counts_from_one; /* see TableHead */
} ArrayFile;

bool array_file_add(Decoder *decoder, ListedArray listed, StoredArray stored, LoomError *error);

bool array_file_choose(Decoder *decoder, LoomError *error);

bool array_file_read(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error);

void array_file_close(Decoder *decoder);

#define ARRAY_FILE_FORMAT                                                                          \
    .state_size = sizeof(ArrayFile), .read = array_file_read, .jump = decoder_jump_rows,           \
    .close = array_file_close

#endif
