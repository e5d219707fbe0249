/* The header of NumPy's .npy files. */
#ifndef FORMATS_NPY_H
#define FORMATS_NPY_H

#include "base/output_file.h"
#include "formats/stored_number.h"

#define NPY_MAGIC "\x93NUMPY"
/* How the headers that are written here end, and NumPy's own do not. */
#define NPY_OWN_ENDING ",)}"
/* Its last comma tells a tap's events from a recording, which no tap may replace. */
#define NPY_TAPPED_EVENTS "[('t', '<i8'), ('x', '<u2'), ('y', '<u2'), ('p', '|u1'),]"
#define NPY_EVENTS_REMARK "# t in us, sensor "

enum {
    NPY_MAX_FIELDS = 32,
    NPY_MAX_RANK = 8,
    NPY_EVENTS_HEADER_BYTES = 192,
    NPY_MAX_HEADER_BYTES = 16384,
};

typedef struct {
    char name[32]; /* empty in a plain array */
    NumberType type;
    size_t offset; /* in an item */
} NpyField;

typedef struct {
    size_t header_bytes; /* the data begins here */
    size_t item_bytes;
    int64_t items; /* the product of the shape; times item_bytes it is below 2^62 */
    int rank;
    int64_t shape[NPY_MAX_RANK];
    bool fortran_order;
    bool structured;
    char remark[64]; /* a comment after the dictionary, which NumPy passes over */
    int field_count; /* 1 in a plain array; padding and text are not listed */
    NpyField fields[NPY_MAX_FIELDS];
} NpyHeader;

/* `bytes` is the whole file, or at least its first NPY_MAX_HEADER_BYTES. */
bool npy_parse_header(const void *bytes, size_t count, NpyHeader *header, LoomError *error);

/* NULL if there is none of this name. Read it with stored_number() or stored_integer(). */
const NpyField *npy_field(const NpyHeader *header, const char *name);

/* Whether it has just the fields that evloom writes for events. */
bool npy_is_own_events(const NpyHeader *header);

/* A header with a remark, of one length for any count. `text` has NPY_EVENTS_HEADER_BYTES. */
void npy_compose_events_header(char *text, int64_t count, LoomSensor sensor);

/* `descr` is in Python: "'<f4'", or "[('t', '<i8'), ('x', '<u2')]". C's order; refuses a pipe. */
bool npy_write_header(OutputFile *file, const char *descr, int rank, const int64_t *shape,
                      LoomError *error);

/* Writes the header again with the final sizes; `descr` and `rank` must be as before. */
bool npy_patch_header(OutputFile *file, const char *descr, int rank, const int64_t *shape,
                      LoomError *error);

#endif
