#include "formats/spool.h"

#include <bzlib.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/descriptor.h"

enum {
    BLOCK_BYTES = 256 << 10,
    /* ISA-L must have a stream's whole header in its first call. */
    HEADER_BYTES = 66 << 10,
};

typedef enum {
    GOES_ON,
    STREAM_ENDS,
    DAMAGED,
} Step;

typedef struct {
    SpoolCodec codec;
    uint64_t stored_left;
    struct inflate_state *inflater;
    bz_stream bzip2;
    ZSTD_DCtx *zstd;
} Stream;

bool spool_open(Spool *spool, const Source *source, LoomError *error)
{
    *spool = (Spool){.descriptor = -1,
                     .limit = MAX(SPOOL_LEAST_LIMIT, SPOOL_MOST_GROWTH * source->size),
                     .block = memory_new(BLOCK_BYTES, error)};
    /* The small samples of a data set spare the disk. */
    if (spool->limit == SPOOL_LEAST_LIMIT)
        spool->descriptor = memfd_create("unpacked", MFD_CLOEXEC);
    char path[PATH_MAX];
    if (spool->descriptor < 0 && (spool->descriptor = temporary_file(path, error)) >= 0)
        unlink(path);
    return spool->block && spool->descriptor >= 0;
}

bool spool_check_room(const Spool *spool, uint64_t bytes, LoomError *error)
{
    return bytes <= (uint64_t)(spool->limit - spool->size) ||
           loom_fail(error, "it unpacks to more than the limit of %d times its size, or %d MiB",
                     SPOOL_MOST_GROWTH, SPOOL_LEAST_LIMIT >> 20);
}

/* A large archive would otherwise fill gigabytes before it was refused. */
static bool check_growth(const Spool *spool, const Source *source, LoomError *error)
{
    return spool->size <= SPOOL_MOST_GROWTH * source_offset(source) + SPOOL_MOST_LEAD ||
           loom_fail(error,
                     "its beginning unpacks to more than the limit of %d times its size and %d MiB",
                     SPOOL_MOST_GROWTH, SPOOL_MOST_LEAD >> 20);
}

static bool begin_stream(Stream *stream)
{
    static const uint32_t wrappers[] = {
        [SPOOL_DEFLATE] = ISAL_DEFLATE, [SPOOL_ZLIB] = ISAL_ZLIB, [SPOOL_GZIP] = ISAL_GZIP};
    if (stream->codec == SPOOL_ZSTD)
        return (stream->zstd = ZSTD_createDCtx());
    if (stream->codec == SPOOL_BZIP2)
        return BZ2_bzDecompressInit(&stream->bzip2, 0, 0) == BZ_OK;
    if (stream->codec == SPOOL_STORED || !(stream->inflater = malloc(sizeof *stream->inflater)))
        return stream->codec == SPOOL_STORED;
    isal_inflate_init(stream->inflater);
    stream->inflater->crc_flag = wrappers[stream->codec];
    return true;
}

static void end_stream(Stream *stream)
{
    ZSTD_freeDCtx(stream->zstd);
    BZ2_bzDecompressEnd(&stream->bzip2);
    free(stream->inflater);
}

/* These take from `*from`, and give the count of bytes that they have put into the block. */
static Step step_inflater(struct inflate_state *inflater, Bytes *from, uint8_t *block,
                          size_t *count)
{
    inflater->next_in = (uint8_t *)from->at;
    inflater->avail_in = (uint32_t)from->count;
    inflater->next_out = block;
    inflater->avail_out = BLOCK_BYTES;
    int status = isal_inflate(inflater);
    bytes_take(from, from->count - inflater->avail_in);
    *count = BLOCK_BYTES - inflater->avail_out;
    if (status != ISAL_DECOMP_OK)
        return DAMAGED;
    return inflater->block_state == ISAL_BLOCK_FINISH ? STREAM_ENDS : GOES_ON;
}

static Step step_bzip2(bz_stream *bzip2, Bytes *from, uint8_t *block, size_t *count)
{
    bzip2->next_in = (char *)from->at;
    bzip2->avail_in = (unsigned)from->count;
    bzip2->next_out = (char *)block;
    bzip2->avail_out = BLOCK_BYTES;
    int status = BZ2_bzDecompress(bzip2);
    bytes_take(from, from->count - bzip2->avail_in);
    *count = BLOCK_BYTES - bzip2->avail_out;
    return status == BZ_STREAM_END ? STREAM_ENDS : status == BZ_OK ? GOES_ON : DAMAGED;
}

static Step step_zstd(ZSTD_DCtx *zstd, Bytes *from, void *block, size_t *count)
{
    ZSTD_inBuffer in = {from->at, from->count, 0};
    ZSTD_outBuffer out = {block, BLOCK_BYTES, 0};
    size_t status = ZSTD_decompressStream(zstd, &out, &in);
    bytes_take(from, in.pos);
    *count = out.pos;
    return ZSTD_isError(status) ? DAMAGED : status ? GOES_ON : STREAM_ENDS;
}

static Step step(Stream *stream, Bytes *from, uint8_t *block, Bytes *made)
{
    *made = (Bytes){block, 0};
    if (stream->codec == SPOOL_ZSTD)
        return step_zstd(stream->zstd, from, block, &made->count);
    if (stream->codec == SPOOL_BZIP2)
        return step_bzip2(&stream->bzip2, from, block, &made->count);
    if (stream->codec != SPOOL_STORED)
        return step_inflater(stream->inflater, from, block, &made->count);
    *made = bytes_take(from, MIN(MIN(from->count, BLOCK_BYTES), stream->stored_left));
    stream->stored_left -= made->count;
    return stream->stored_left ? GOES_ON : STREAM_ENDS;
}

static bool write_block(Spool *spool, Bytes block, LoomError *error)
{
    if (poll(&(struct pollfd){.fd = interruption_event(), .events = POLLIN}, 1, 0) > 0)
        return loom_fail(error, "the run was interrupted while it was being unpacked");
    if (!interruption_check(error) || !spool_check_room(spool, block.count, error))
        return false;
    if (spool->block &&
        !descriptor_write(spool->descriptor, spool->size, block.at, block.count, error))
        return loom_fail_in(error, "its unpacked copy in $TMPDIR");
    spool->size += (int64_t)block.count;
    return true;
}

static bool pour(Spool *spool, Source *source, Stream *stream, LoomError *error)
{
    spool->checksum = 0;
    if (!source_fill(source, HEADER_BYTES, error))
        return false;
    for (Step status = GOES_ON; status == GOES_ON && !spool->cut;) {
        if (!source_fill(source, 1, error))
            return false;
        Bytes from = {source->next, source_left(source)}, made;
        bool starved = !from.count;
        status = step(stream, &from, spool->block, &made);
        source->next = from.at;
        if (status == DAMAGED)
            return loom_fail(error, "its compressed data is damaged");
        if (stream->codec <= SPOOL_DEFLATE)
            spool->checksum = crc32_gzip_refl(spool->checksum, made.at, made.count);
        if (!write_block(spool, made, error) || !check_growth(spool, source, error))
            return false;
        spool->cut = status == GOES_ON && starved && !made.count;
    }
    int64_t read_ahead = stream->inflater && !spool->cut ? stream->inflater->read_in_length / 8 : 0;
    return source_seek(source, source_offset(source) - read_ahead, error);
}

bool spool_append(Spool *spool, Source *source, SpoolCodec codec, uint64_t bytes, LoomError *error)
{
    Stream stream = {.codec = codec, .stored_left = bytes};
    bool poured = begin_stream(&stream) ? pour(spool, source, &stream, error)
                                        : loom_fail(error, "out of memory");
    end_stream(&stream);
    return poured;
}

bool spool_replace(Spool *spool, Source *source, LoomError *error)
{
    if (!source_check(source, true, error))
        return false;
    if (ftruncate(spool->descriptor, spool->size) != 0)
        return fail_errno(error, "cannot shorten its unpacked copy");
    source_adopt(source, spool->descriptor, spool->size);
    source->cut |= spool->cut;
    spool->descriptor = -1;
    return true;
}

void spool_close(Spool *spool)
{
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    free(spool->block);
}
