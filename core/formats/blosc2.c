#include "formats/blosc2.h"

#include <blosc.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/region.h"
#include "formats/shuffle.h"
#include "formats/stored_number.h"

#define ARRAY_LAYER                                                                                \
    "\xA4"                                                                                         \
    "b2nd\xD2"

enum {
    FRAME_HEADER_LENGTH_AT = 11,
    FRAME_PACKED_BYTES_AT = 39,
    CHUNK_HEADER_BYTES = 32,
    FILTERS_AT = 16,
    FILTER_SLOTS = 6,
    FILTER_DELTA = 3,
    FLAG_STORED = 2,
    FLAG_UNSPLIT = 16,
    CODEC_BITS = 0xE0,
    SPECIAL_ZEROS = 1,
    SPECIAL_VALUE = 3,
    /* Blosc 1's header, the place of one block, and the length of one stream. */
    WRAPPING_BYTES = 24,
};

typedef struct {
    Bytes whole;
    uint8_t flags, filter;
    size_t item_bytes, bytes, block_bytes;
    Workspace wrapped, shuffled, block, first_block;
} Chunk;

/* Blosc 1 unpacks a stream that is dressed as a chunk of its own. */
static bool unpack_with_codec(Chunk *chunk, Bytes stream, uint8_t *into, size_t bytes)
{
    size_t length = WRAPPING_BYTES + stream.count;
    uint8_t *wrapped = workspace_reserve(&chunk->wrapped, length, &(LoomError){0});
    if (!wrapped)
        return false;
    uint8_t start[] = {BLOSC_VERSION_FORMAT, 1, (chunk->flags & CODEC_BITS) | FLAG_UNSPLIT, 1};
    uint8_t *to = put_u32(mempcpy(wrapped, start, sizeof start), (uint32_t)bytes);
    to = put_u32(put_u32(to, (uint32_t)bytes), (uint32_t)length);
    to = put_u32(put_u32(to, WRAPPING_BYTES - 4), (uint32_t)stream.count);
    memcpy(to, stream.at, stream.count);
    return blosc_decompress_ctx(wrapped, into, bytes, 1) == (int)bytes;
}

/* A length of 0 or less stands for one byte again and again. */
static bool unpack_stream(Chunk *chunk, Bytes *rest, uint8_t *into, size_t bytes)
{
    int64_t length = (int32_t)bytes_take_number(rest, 4);
    Bytes stream = bytes_take(rest, length < 0 ? 1 : (size_t)length);
    if (!stream.at || length < -UINT8_MAX)
        return false;
    if (length <= 0)
        memset(into, (int)-length, bytes);
    else if (stream.count == bytes)
        memcpy(into, stream.at, bytes);
    return length <= 0 || stream.count == bytes || unpack_with_codec(chunk, stream, into, bytes);
}

/* The first block's words are XORed with the word before, and the others' with the first block. */
static bool undo_delta(Chunk *chunk, bool first, uint8_t *block, size_t bytes)
{
    size_t item = chunk->item_bytes, word = item % 8 == 0 ? 8 : item == 2 || item == 4 ? item : 1;
    uint8_t *kept = workspace_reserve(&chunk->first_block, bytes, &(LoomError){0});
    for (size_t i = first ? word : 0; kept && i < bytes - bytes % word; i++)
        block[i] ^= first ? block[i - word] : kept[i];
    return kept && (!first || memcpy(kept, block, bytes));
}

static bool unpack_block(Chunk *chunk, size_t index, uint8_t *into)
{
    size_t bytes = MIN(chunk->block_bytes, chunk->bytes - index * chunk->block_bytes);
    Bytes rest = chunk->whole, places = chunk->whole;
    if (chunk->flags & FLAG_STORED) {
        bytes_take(&rest, CHUNK_HEADER_BYTES + index * chunk->block_bytes);
        return rest.at && rest.count >= bytes && memcpy(into, rest.at, bytes);
    }
    bytes_take(&places, CHUNK_HEADER_BYTES + 4 * index);
    bytes_take(&rest, bytes_take_number(&places, 4));
    bool split = !(chunk->flags & FLAG_UNSPLIT) && bytes == chunk->block_bytes;
    size_t streams = split ? chunk->item_bytes : 1;
    bool shuffled = chunk->filter && chunk->filter != FILTER_DELTA;
    uint8_t *plain = shuffled ? workspace_reserve(&chunk->shuffled, bytes, &(LoomError){0}) : into;
    if (!plain || !places.at || bytes % streams)
        return false;
    for (size_t i = 0; i < streams; i++) {
        if (!unpack_stream(chunk, &rest, plain + i * (bytes / streams), bytes / streams))
            return false;
    }
    if (shuffled)
        (chunk->filter == BLOSC_SHUFFLE ? unshuffle_bytes : unshuffle_bits)(plain, into, bytes,
                                                                            chunk->item_bytes);
    return chunk->filter != FILTER_DELTA || undo_delta(chunk, index == 0, into, bytes);
}

/* Takes a list of sizes in MessagePack, each a mark and a number of so many bytes. */
static Region take_sizes(Bytes *layer, size_t number_bytes)
{
    Region region = {.rank = (int)(bytes_take_number(layer, 1) & 15)};
    for (int axis = 0; axis < region.rank; axis++) {
        bytes_take(layer, 1);
        region.count[axis % REGION_MAX_RANK] = bytes_take_big_endian(layer, number_bytes);
        if (axis >= REGION_MAX_RANK || region.count[axis] - 1 > INT32_MAX)
            return (Region){0};
    }
    return region;
}

static double count_items(const Region *region)
{
    double items = region->rank > 0;
    for (int axis = 0; axis < region->rank; axis++)
        items *= (double)region->count[axis];
    return items;
}

/* An array of several axes is cut into blocks of several axes, which may reach past it. */
static bool unpack_tiles(Chunk *chunk, Bytes layer, uint8_t *into, size_t bytes)
{
    bytes_take(&layer, 8); /* its length, its list's mark, its version and its rank */
    Region whole = take_sizes(&layer, 8);
    take_sizes(&layer, 4);
    Region tile = take_sizes(&layer, 4);
    double items = count_items(&whole);
    size_t item_bytes = items && items <= (double)bytes ? bytes / (size_t)items : 0, index = 0;
    uint8_t *block = NULL;
    if (!item_bytes || tile.rank != whole.rank || chunk->block_bytes > 16 * bytes ||
        items * (double)item_bytes != (double)bytes ||
        count_items(&tile) * (double)item_bytes != (double)chunk->block_bytes ||
        !(block = workspace_reserve(&chunk->block, chunk->block_bytes, &(LoomError){0})))
        return false;
    do {
        if (index >= chunk->bytes / chunk->block_bytes || !unpack_block(chunk, index++, block))
            return false;
        region_copy(&tile, block, &whole, into, item_bytes);
    } while (region_next_tile(&tile, &whole));
    return true;
}

static bool unpack_blocks(Chunk *chunk, uint8_t *into, size_t bytes)
{
    for (size_t at = 0, index = 0; at < bytes; at += chunk->block_bytes) {
        if (chunk->bytes != bytes || !unpack_block(chunk, index++, into + at))
            return false;
    }
    return true;
}

static bool read_header(Bytes whole, Chunk *chunk)
{
    *chunk = (Chunk){.whole = whole,
                     .flags = whole.at[2],
                     .item_bytes = whole.at[3],
                     .bytes = get_u32(whole.at + 4),
                     .block_bytes = get_u32(whole.at + 8)};
    for (int slot = 0; slot < FILTER_SLOTS; slot++) {
        uint8_t filter = whole.at[FILTERS_AT + slot];
        if (filter > FILTER_DELTA || (filter && chunk->filter))
            return false;
        chunk->filter |= filter;
    }
    return chunk->item_bytes && chunk->block_bytes && !(whole.at[CHUNK_HEADER_BYTES - 1] & 1);
}

static bool fill_special(const Chunk *chunk, int kind, uint8_t *into, size_t bytes)
{
    if (kind == SPECIAL_ZEROS)
        return memset(into, 0, bytes);
    if (kind != SPECIAL_VALUE || chunk->whole.count < CHUNK_HEADER_BYTES + chunk->item_bytes)
        return false;
    for (size_t i = 0; i < bytes; i++)
        into[i] = chunk->whole.at[CHUNK_HEADER_BYTES + i % chunk->item_bytes];
    return true;
}

bool blosc2_unpack_frame(Bytes frame, uint8_t *into, size_t bytes)
{
    Bytes fields = frame, rest = frame;
    bytes_take(&fields, FRAME_HEADER_LENGTH_AT);
    Bytes header = bytes_take(&rest, bytes_take_big_endian(&fields, 4));
    bytes_take(&fields, FRAME_PACKED_BYTES_AT - FRAME_HEADER_LENGTH_AT - 4);
    Bytes whole = bytes_take(&rest, bytes_take_big_endian(&fields, 8));
    if (!fields.at || !whole.at || memcmp(frame.at + 2, "b2frame", strlen("b2frame")) != 0)
        return false;
    /* A chunk of zeros is only marked in the frame's index. */
    if (!whole.count)
        return memset(into, 0, bytes);
    Chunk chunk;
    if (whole.count < CHUNK_HEADER_BYTES || !read_header(whole, &chunk))
        return false;
    int special = whole.at[CHUNK_HEADER_BYTES - 1] >> 4 & 7;
    if (special)
        return fill_special(&chunk, special, into, bytes);
    const uint8_t *name = memmem(header.at, header.count, ARRAY_LAYER, strlen(ARRAY_LAYER));
    Bytes layer = header;
    if (name) {
        bytes_take(&header, (size_t)(name - header.at) + strlen(ARRAY_LAYER));
        bytes_take(&layer, bytes_take_big_endian(&header, 4));
    }
    bool unpacked =
        name ? unpack_tiles(&chunk, layer, into, bytes) : unpack_blocks(&chunk, into, bytes);
    free(chunk.wrapped.data);
    free(chunk.shuffled.data);
    free(chunk.block.data);
    free(chunk.first_block.data);
    return unpacked;
}
