#include "formats/hdf5_filters.h"

#include <blosc.h>
#include <bzlib.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/numbers.h"
#include "formats/blosc2.h"
#include "formats/shuffle.h"
#include "formats/stored_number.h"

enum {
    FILTER_GZIP = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER = 3,
    BITSHUFFLE_LZ4 = 2,
    BITSHUFFLE_ZSTD = 3,
    BITSHUFFLE_BLOCK_BYTES = 8192,
};

/* Each fails unless it fills `into` exactly. */
typedef bool Unpacking(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes);

static bool unpack_gzip(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    struct libdeflate_decompressor *context = libdeflate_alloc_decompressor();
    bool whole = context && libdeflate_zlib_decompress(context, packed.at, packed.count, into,
                                                       bytes, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(context);
    return whole;
}

static bool unpack_bzip2(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    unsigned length = (unsigned)bytes;
    return BZ2_bzBuffToBuffDecompress((char *)into, &length, (char *)packed.at,
                                      (unsigned)packed.count, 0, 0) == BZ_OK &&
           length == bytes;
}

static bool unpack_lzf(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    return lzf_decompress(packed.at, (unsigned)packed.count, into, (unsigned)bytes) == bytes;
}

static bool unpack_blosc(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    size_t size = 0;
    return blosc_cbuffer_validate(packed.at, packed.count, &size) == 0 && size == bytes &&
           blosc_decompress_ctx(packed.at, into, size, 1) == (int)size;
}

static bool unpack_blosc2(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    return blosc2_unpack_frame(packed, into, bytes);
}

static bool unpack_zstd(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    return ZSTD_decompress(into, bytes, packed.at, packed.count) == bytes;
}

static bool unpack_lz4_block(Bytes block, uint8_t *into, size_t bytes)
{
    return LZ4_decompress_safe((const char *)block.at, (char *)into, (int)block.count,
                               (int)bytes) == (int)bytes;
}

/* The whole size, a block's size, and then each block after its length. */
static bool unpack_lz4(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    (void)settings;
    size_t total = bytes_take_big_endian(&packed, 8), most = bytes_take_big_endian(&packed, 4);
    if (total != bytes || !most)
        return false;
    for (size_t done = 0; done < bytes; done += most) {
        size_t count = MIN(most, bytes - done);
        Bytes block = bytes_take(&packed, bytes_take_big_endian(&packed, 4));
        if (block.at && block.count == count)
            memcpy(into + done, block.at, count);
        else if (!block.at || !unpack_lz4_block(block, into + done, count))
            return false;
    }
    return true;
}

static bool unpack_bitshuffle_block(unsigned codec, Bytes *packed, uint8_t *into, size_t bytes)
{
    Bytes block = bytes_take(packed, codec ? bytes_take_big_endian(packed, 4) : bytes);
    if (block.at && !codec)
        memcpy(into, block.at, bytes);
    return block.at &&
           (!codec || (codec == BITSHUFFLE_LZ4 && unpack_lz4_block(block, into, bytes)) ||
            (codec == BITSHUFFLE_ZSTD && unpack_zstd(NULL, block, into, bytes)));
}

/* Blocks of whole groups of eight items, laid out as LZ4's, and then the rest as it is. */
static bool unpack_bitshuffle(const unsigned *settings, Bytes packed, uint8_t *into, size_t bytes)
{
    size_t item_bytes = MAX(settings[2], 1), group = 8 * item_bytes,
           most = settings[3] * item_bytes;
    unsigned codec = settings[4];
    if (codec && bytes_take_big_endian(&packed, 8) != bytes)
        return false;
    most = codec ? bytes_take_big_endian(&packed, 4) : most;
    most = most ? most : MAX(BITSHUFFLE_BLOCK_BYTES / group, 16) * group;
    size_t grouped = bytes - bytes % group;
    uint8_t *block = most % group ? NULL : memory_new(MIN(most, bytes), &(LoomError){0});
    bool sound = block;
    for (size_t done = 0; sound && done < grouped; done += most) {
        size_t count = MIN(most, grouped - done);
        sound = unpack_bitshuffle_block(codec, &packed, block, count);
        if (sound)
            unshuffle_bits(block, into + done, count, item_bytes);
    }
    free(block);
    return sound && unpack_bitshuffle_block(0, &packed, into + grouped, bytes - grouped);
}

static const struct Hdf5Codec {
    int id;
    const char *name;
    Unpacking *unpack;
} codecs[] = {
    {FILTER_GZIP, "gzip", unpack_gzip}, {307, "bzip2", unpack_bzip2},
    {32000, "lzf", unpack_lzf},         {32001, "blosc", unpack_blosc},
    {32004, "lz4", unpack_lz4},         {32008, "bitshuffle", unpack_bitshuffle},
    {32015, "zstd", unpack_zstd},       {32026, "blosc2", unpack_blosc2},
    {HDF5_FILTER_ECF, "ecf", NULL},
};

Hdf5Filters hdf5_filters_of(const Hdf5Filter *filters, int count, size_t item_bytes)
{
    Hdf5Filters found = {.count = count, .item_bytes = item_bytes};
    int next = count && filters[0].id == FILTER_SHUFFLE;
    found.shuffle_bit = (uint32_t)next;
    for (size_t i = 0; i < COUNT_OF(codecs) && next < count && !found.codec; i++) {
        if (codecs[i].id != filters[next].id)
            continue;
        found.codec = &codecs[i];
        found.name = codecs[i].name;
        found.ecf = !codecs[i].unpack;
        found.needs_plugin = codecs[i].id != FILTER_GZIP;
        memcpy(found.settings, filters[next].settings, sizeof found.settings);
        found.codec_bit = 1U << next++;
    }
    if (next < count && filters[next].id == FILTER_FLETCHER)
        found.checksum_bit = 1U << next++;
    found.built_in = found.codec && !found.ecf && next == count;
    return found;
}

/* Fletcher's sums of big-endian pairs of bytes, in which 65535 and 0 are the same. */
static bool take_checksum(Bytes *chunk)
{
    if (chunk->count < sizeof(uint32_t))
        return false;
    chunk->count -= sizeof(uint32_t);
    uint32_t low = 0, high = 0, stored = get_u32(chunk->at + chunk->count);
    for (size_t i = 0; i < chunk->count; i += 2) {
        low =
            (low + (uint32_t)(chunk->at[i] << 8 | (i + 1 < chunk->count ? chunk->at[i + 1] : 0))) %
            UINT16_MAX;
        high = (high + low) % UINT16_MAX;
    }
    return low == (stored & UINT16_MAX) % UINT16_MAX && high == (stored >> 16) % UINT16_MAX;
}

bool hdf5_unfilter(const Hdf5Filters *filters, uint32_t skipped, Bytes chunk, uint8_t *into,
                   size_t bytes, Workspace *spare)
{
    if (filters->checksum_bit & ~skipped && !take_checksum(&chunk))
        return false;
    bool shuffled = filters->shuffle_bit & ~skipped;
    if (filters->codec_bit & ~skipped) {
        uint8_t *plain = shuffled ? workspace_reserve(spare, bytes, &(LoomError){0}) : into;
        if (!plain || !filters->codec->unpack(filters->settings, chunk, plain, bytes))
            return false;
        chunk = (Bytes){plain, bytes};
    }
    if (chunk.count != bytes)
        return false;
    if (shuffled)
        unshuffle_bytes(chunk.at, into, bytes, filters->item_bytes);
    else if (chunk.at != into)
        memcpy(into, chunk.at, bytes);
    return true;
}
