/*
 * The common filters of HDF5. They are undone here and not registered with the library, whose list
 * of filters belongs to the program that hosts this one.
 */
#ifndef FORMATS_HDF5_FILTERS_H
#define FORMATS_HDF5_FILTERS_H

#include "base/memory.h"
#include "formats/bytes.h"

enum {
    HDF5_FILTER_ECF = 36559
};

typedef struct {
    int id;
    unsigned settings[8];
} Hdf5Filter;

typedef struct {
    int count;
    const char *name;  /* of the compression, or NULL */
    bool built_in;     /* hdf5_unfilter() can undo them: a shuffle, a compression and a checksum */
    bool needs_plugin; /* the library alone cannot */
    bool ecf;          /* the chunks are Prophesee's, which only ecf.h can read */
    uint32_t shuffle_bit, codec_bit, checksum_bit; /* in a chunk's mask of skipped filters */
    const struct Hdf5Codec *codec;
    unsigned settings[8]; /* of that */
    size_t item_bytes;
} Hdf5Filters;

Hdf5Filters hdf5_filters_of(const Hdf5Filter *filters, int count, size_t item_bytes);

/* Fails unless the chunk is sound and unpacks to just so many bytes. */
bool hdf5_unfilter(const Hdf5Filters *filters, uint32_t skipped, Bytes chunk, uint8_t *into,
                   size_t bytes, Workspace *spare);

#endif
