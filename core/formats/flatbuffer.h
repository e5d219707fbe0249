/* Reading the tables of a FlatBuffer, with every offset checked. */
#ifndef FORMATS_FLATBUFFER_H
#define FORMATS_FLATBUFFER_H

#include "formats/bytes.h"

typedef struct {
    Bytes buffer;
    size_t table, vtable, slots;
    bool damaged; /* set for good by any read that would have left the buffer */
} FlatTable;

FlatTable flat_root(Bytes buffer);

/* The table that an element of one of the parent's vectors points to. */
FlatTable flat_element(const FlatTable *parent, const uint8_t *element);

/* A signed number of 1, 2, 4 or 8 bytes. */
int64_t flat_integer(FlatTable *table, size_t slot, size_t bytes, int64_t fallback);

/* Those in successive slots; 0 where one is absent. */
void flat_floats(FlatTable *table, size_t first_slot, size_t count, float *values);

/* The elements of a vector or string; none if it is absent. */
Bytes flat_vector(FlatTable *table, size_t slot, size_t element_bytes);

#endif
