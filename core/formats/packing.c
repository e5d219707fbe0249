#include "formats/packing.h"

#include <bzlib.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/numbers.h"
#include "formats/source.h"

enum {
    /* A frame need not state its size. LZ4 is fastest with room for its largest block, 4 MiB. */
    USUAL_ROOM = 8 << 20
};

typedef enum {
    UNPACKED,
    NEEDS_ROOM,
    DAMAGED,
} Outcome;

const char *packing_name(Packing packing)
{
    static const char *const names[] = {"lz4", "zstd", NULL, "bzip2"};
    return names[packing];
}

static Outcome unpack_lz4(Packer *packer, Bytes from, size_t *count)
{
    LZ4F_dctx *context = packer->lz4_reader;
    if (!context && LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        return DAMAGED;
    packer->lz4_reader = context;
    *count = packer->buffer.bytes;
    LZ4F_decompressOptions_t options = {.stableDst = 1};
    size_t missing =
        LZ4F_decompress(context, packer->buffer.data, count, from.at, &from.count, &options);
    if (!missing)
        return UNPACKED;
    LZ4F_freeDecompressionContext(context);
    packer->lz4_reader = NULL;
    return !LZ4F_isError(missing) && *count == packer->buffer.bytes ? NEEDS_ROOM : DAMAGED;
}

static Outcome unpack_zstd(Packer *packer, Bytes from, size_t *count)
{
    if (!packer->zstd_reader && !(packer->zstd_reader = ZSTD_createDCtx()))
        return DAMAGED;
    *count = ZSTD_decompressDCtx(packer->zstd_reader, packer->buffer.data, packer->buffer.bytes,
                                 from.at, from.count);
    if (!ZSTD_isError(*count))
        return UNPACKED;
    return ZSTD_getErrorCode(*count) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : DAMAGED;
}

static Outcome unpack_bzip2(Packer *packer, Bytes from, size_t *count)
{
    unsigned length = (unsigned)packer->buffer.bytes;
    int status = BZ2_bzBuffToBuffDecompress((char *)packer->buffer.data, &length, (char *)from.at,
                                            (unsigned)from.count, 0, 0);
    *count = length;
    return status == BZ_OK ? UNPACKED : status == BZ_OUTBUFF_FULL ? NEEDS_ROOM : DAMAGED;
}

static Outcome unpack(Packer *packer, Packing packing, Bytes *bytes)
{
    size_t count = 0;
    Outcome outcome = packing == PACKING_LZ4    ? unpack_lz4(packer, *bytes, &count)
                      : packing == PACKING_ZSTD ? unpack_zstd(packer, *bytes, &count)
                                                : unpack_bzip2(packer, *bytes, &count);
    if (outcome == UNPACKED)
        *bytes = (Bytes){packer->buffer.data, count};
    return outcome;
}

bool packer_try_unpack(Packer *packer, Packing packing, Bytes *bytes)
{
    return workspace_reserve(&packer->buffer, USUAL_ROOM, &(LoomError){0}) &&
           unpack(packer, packing, bytes) == UNPACKED;
}

Bytes packer_salvage(Packer *packer, Packing packing, Bytes bytes)
{
    ZSTD_outBuffer out = {.size = USUAL_ROOM};
    out.dst = workspace_reserve(&packer->buffer, out.size, &(LoomError){0});
    if (out.dst && packing == PACKING_LZ4)
        unpack_lz4(packer, bytes, &out.pos);
    ZSTD_DCtx *context = out.dst && packing == PACKING_ZSTD ? ZSTD_createDCtx() : NULL;
    if (context)
        ZSTD_decompressStream(context, &out, &(ZSTD_inBuffer){bytes.at, bytes.count, 0});
    ZSTD_freeDCtx(context);
    return (Bytes){out.dst, out.pos};
}

bool packer_unpack(Packer *packer, Packing packing, Bytes *bytes, LoomError *error)
{
    for (size_t room = USUAL_ROOM; room <= SOURCE_MAX_WINDOW; room = 2 * packer->buffer.bytes) {
        if (!workspace_reserve(&packer->buffer, room, error))
            return false;
        Outcome outcome = unpack(packer, packing, bytes);
        if (outcome != NEEDS_ROOM)
            return outcome == UNPACKED ||
                   loom_fail(error, "a packet's %s data is damaged", packing_name(packing));
    }
    return loom_fail(error, "a packet unpacks to more than the limit of %d MiB",
                     SOURCE_MAX_WINDOW >> 20);
}

bool packer_pack(Packer *packer, Packing packing, Bytes *bytes, LoomError *error)
{
    if (packing == PACKING_NONE)
        return true;
    bool lz4 = packing == PACKING_LZ4;
    LZ4F_preferences_t preferences = {.frameInfo.blockMode = LZ4F_blockIndependent};
    size_t room = lz4 ? LZ4F_compressFrameBound(bytes->count, &preferences)
                      : ZSTD_compressBound(bytes->count);
    if (!workspace_reserve(&packer->buffer, room, error))
        return false;
    if (!lz4 && !packer->zstd_writer && !(packer->zstd_writer = ZSTD_createCCtx()))
        return loom_fail(error, "out of memory");
    size_t count =
        lz4 ? LZ4F_compressFrame(packer->buffer.data, room, bytes->at, bytes->count, &preferences)
            : ZSTD_compressCCtx(packer->zstd_writer, packer->buffer.data, room, bytes->at,
                                bytes->count, 1);
    if (lz4 ? LZ4F_isError(count) : ZSTD_isError(count))
        return loom_fail(error, "%s failed to compress a packet", packing_name(packing));
    *bytes = (Bytes){packer->buffer.data, count};
    return true;
}

void packer_free(Packer *packer)
{
    free(packer->buffer.data);
    LZ4F_freeDecompressionContext(packer->lz4_reader);
    ZSTD_freeDCtx(packer->zstd_reader);
    ZSTD_freeCCtx(packer->zstd_writer);
}
