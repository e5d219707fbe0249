/* A temporary file into which compressed data is unpacked, so that it can be read at will. */
#ifndef FORMATS_SPOOL_H
#define FORMATS_SPOOL_H

#include "base/memory.h"
#include "formats/source.h"

enum {
    /* A file may unpack to so many times its size, or to the least limit if that is more. */
    SPOOL_MOST_GROWTH = 200,
    SPOOL_LEAST_LIMIT = 64 << 20,
    /* On the way, it may be ahead of that growth by so much. */
    SPOOL_MOST_LEAD = 256 << 20,
};

typedef enum {
    SPOOL_STORED,
    SPOOL_DEFLATE, /* as in a zip file */
    SPOOL_ZLIB,
    SPOOL_GZIP,
    SPOOL_ZSTD,
    SPOOL_BZIP2,
} SpoolCodec;

/* With a descriptor of -1 and no block, it keeps nothing, and only checks stored streams. */
typedef struct {
    int descriptor;
    int64_t size, limit;
    bool cut;          /* the source ended within a stream */
    uint32_t checksum; /* CRC-32 of the latest stream, if that was stored or plain deflate */
    uint8_t *block;
} Spool;

/* For a source that can seek. Close it even if this fails. */
bool spool_open(Spool *spool, const Source *source, LoomError *error);

/* Fails, naming the limit, if so many more bytes would pass it. */
bool spool_check_room(const Spool *spool, uint64_t bytes, LoomError *error);

/* Appends the stream that the source stands at. Only SPOOL_STORED needs its `bytes`. */
bool spool_append(Spool *spool, Source *source, SpoolCodec codec, uint64_t bytes, LoomError *error);

/* The source closes its own file, and reads the spool's from its start. */
bool spool_replace(Spool *spool, Source *source, LoomError *error);

void spool_close(Spool *spool);

#endif
