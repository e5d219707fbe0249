/* The container MCAP, with messages of ROS 2 or ROS 1. */
#include "formats/mcap.h"

#include <isa-l/crc.h>

#include "base/numbers.h"
#include "formats/bag.h"
#include "formats/descriptor.h"

typedef struct {
    uint8_t kinds[UINT16_MAX + 1]; /* the RosKind of each schema */
    Bytes chunk;                   /* its records that are still to be taken */
    bool chunk_is_cut;
    bool summarising;
} Mcap;

typedef struct {
    uint64_t unpacked_bytes;
    uint32_t checksum;
    Bytes compression, records;
} Chunk;

/* `records` has only those bytes that are there. */
static Chunk parse_chunk(Bytes body)
{
    bytes_take(&body, 2 * sizeof(uint64_t)); /* its first time and its last */
    Chunk chunk = {.unpacked_bytes = bytes_take_number(&body, sizeof(uint64_t))};
    chunk.checksum = (uint32_t)bytes_take_number(&body, sizeof(uint32_t));
    chunk.compression = ros_take_counted(&body);
    size_t bytes = bytes_take_number(&body, sizeof(uint64_t));
    chunk.records = bytes_take(&body, MIN(bytes, body.count));
    return chunk;
}

static Bytes take_body(Bytes *records, int *kind)
{
    *kind = (int)bytes_take_number(records, 1);
    return bytes_take(records, bytes_take_number(records, sizeof(uint64_t)));
}

static Bytes take_coming_chunk(const void *context, Bytes *rest)
{
    (void)context;
    int kind = 0;
    Bytes body = take_body(rest, &kind);
    return kind == MCAP_CHUNK ? parse_chunk(body).records : (Bytes){0};
}

static Packing packing_named(Bytes name)
{
    return bytes_are(name, "lz4")    ? PACKING_LZ4
           : bytes_are(name, "zstd") ? PACKING_ZSTD
                                     : PACKING_NONE;
}

static bool take_chunk(Bag *bag, Bytes body, LoomError *error)
{
    Mcap *self = bag->state;
    Chunk chunk = parse_chunk(body);
    Bytes name = chunk.compression;
    Packing packing = packing_named(name);
    if (packing == PACKING_NONE && name.count)
        return loom_fail(error, "the MCAP compression \"%.*s\" is unknown",
                         (int)MIN(name.count, 20), name.at);
    if (packing != PACKING_NONE)
        bag->decoder->facts.compression = packing_name(packing);
    if (chunk.records.at && !unpacker_unpack(&bag->unpacker, packing, &bag->decoder->source,
                                             take_coming_chunk, NULL, &chunk.records, error))
        return false;
    if (!chunk.records.at || chunk.records.count != chunk.unpacked_bytes ||
        (chunk.checksum &&
         chunk.checksum != crc32_gzip_refl(0, chunk.records.at, chunk.records.count)))
        return loom_fail(error, "a chunk is damaged");
    self->chunk = chunk.records;
    return true;
}

static bool take_channel(Bag *bag, Bytes body, LoomError *error)
{
    const Mcap *self = bag->state;
    uint64_t id = bytes_take_number(&body, sizeof(uint16_t));
    RosKind kind = self->kinds[bytes_take_number(&body, sizeof(uint16_t))];
    Bytes topic = ros_take_counted(&body), encoding = ros_take_counted(&body);
    bool cdr = bytes_are(encoding, "cdr");
    return !(cdr || bytes_are(encoding, "ros1")) ||
           ros_add_connection(bag->decoder, &bag->topics, id, topic, kind, cdr, error);
}

/* Those that a chunk may hold. */
static bool take_record(Bag *bag, int kind, Bytes body, LoomError *error)
{
    Mcap *self = bag->state;
    if (kind == MCAP_CHANNEL)
        return take_channel(bag, body, error);
    uint64_t id = bytes_take_number(&body, sizeof(uint16_t));
    if (kind == MCAP_SCHEMA)
        self->kinds[id] = (uint8_t)ros_kind(ros_take_counted(&body));
    if (kind != MCAP_MESSAGE)
        return true;
    bytes_take(&body, MCAP_MESSAGE_HEADER_BYTES - sizeof(uint16_t));
    return body.at ? bag_take_message(bag, id, body, error)
                   : loom_fail(error, "a message is damaged");
}

static bool next_in_chunk(Bag *bag, LoomError *error)
{
    Mcap *self = bag->state;
    int kind = 0;
    Bytes body = take_body(&self->chunk, &kind);
    return body.at ? take_record(bag, kind, body, error)
                   : self->chunk_is_cut || loom_fail(error, "a chunk is damaged");
}

/* Shows the next record's header and gives its kind and whole length, unless the data has ended. */
static bool fill_header(Decoder *decoder, bool past_data, int *kind, size_t *bytes,
                        LoomError *error)
{
    if (!decoder_fill_header(decoder, MCAP_RECORD_HEADER_BYTES, error))
        return false;
    decoder->facts.truncated |= decoder->ended;
    *kind = decoder->ended ? 0 : decoder->source.next[0];
    decoder->ended |= *kind == MCAP_FOOTER || (*kind == MCAP_DATA_END && !past_data);
    *bytes = decoder->ended ? 0
                            : MCAP_RECORD_HEADER_BYTES +
                                  MIN(get_u64(decoder->source.next + 1), (uint64_t)1 << 48);
    return true;
}

static bool skip_record(Decoder *decoder, LoomError *error)
{
    int kind = 0;
    size_t bytes = 0;
    return fill_header(decoder, false, &kind, &bytes, error) &&
           source_seek(&decoder->source, source_offset(&decoder->source) + (int64_t)bytes, error);
}

/* Of a chunk that is cut short, the whole messages are still of use. */
static void take_cut_chunk(Bag *bag, Bytes body)
{
    Mcap *self = bag->state;
    Chunk chunk = parse_chunk(body);
    self->chunk_is_cut = true;
    bag->unpacker.count = 0; /* its buffer is borrowed */
    self->chunk = chunk.compression.count && chunk.records.at
                      ? packer_salvage(&bag->unpacker.packets->packer,
                                       packing_named(chunk.compression), chunk.records)
                      : chunk.records;
}

static bool next_record(Bag *bag, LoomError *error)
{
    Mcap *self = bag->state;
    Source *source = &bag->decoder->source;
    if (self->chunk.count)
        return next_in_chunk(bag, error);
    int kind = 0;
    size_t bytes = 0;
    if (!fill_header(bag->decoder, self->summarising, &kind, &bytes, error))
        return false;
    if (kind < MCAP_SCHEMA || kind > MCAP_CHUNK)
        return source_seek(source, source_offset(source) + (int64_t)bytes, error);
    if (!source_fill(source, bytes, error))
        return false;
    Bytes body = {source->next + MCAP_RECORD_HEADER_BYTES,
                  MIN(bytes, source_left(source)) - MCAP_RECORD_HEADER_BYTES};
    bool whole = source_left(source) >= bytes;
    source->next = body.at + body.count;
    if (!whole && kind == MCAP_CHUNK)
        take_cut_chunk(bag, body);
    return !whole || (kind == MCAP_CHUNK ? take_chunk(bag, body, error)
                                         : take_record(bag, kind, body, error));
}

static bool jump(Bag *bag, double fraction, LoomError *error)
{
    Mcap *self = bag->state;
    self->chunk.count = 0;
    self->chunk_is_cut = false;
    bag->decoder->data_offset = MCAP_MAGIC_BYTES;
    return decoder_jump_packets(bag->decoder, fraction, skip_record, error);
}

/* The summary repeats the schemas and the channels. */
static bool read_summary(Bag *bag, LoomError *error)
{
    Mcap *self = bag->state;
    Decoder *decoder = bag->decoder;
    Source *source = &decoder->source;
    uint8_t last[MCAP_FOOTER_BYTES + MCAP_MAGIC_BYTES] = {0};
    int64_t footer = source->size - (int64_t)sizeof last;
    if (footer > 0 && !descriptor_read(source->descriptor, footer, last, sizeof last, error))
        return false;
    uint64_t summary = get_u64(last + MCAP_RECORD_HEADER_BYTES);
    if (memcmp(last + MCAP_FOOTER_BYTES, MCAP_MAGIC, MCAP_MAGIC_BYTES) != 0 || !summary ||
        summary > (uint64_t)footer)
        return true;
    self->summarising = true;
    bool read = source_seek(source, (int64_t)summary, error);
    while (read && !decoder->ended)
        read = next_record(bag, error);
    bag->indexed = bag->topics.connection_count > 0;
    self->summarising = decoder->ended = false;
    bag->topics.pending.bytes.count = 0;
    return read;
}

static bool open_mcap(Bag *bag, LoomError *error)
{
    Source *source = &bag->decoder->source;
    if (!source_starts_with(source, MCAP_MAGIC))
        return loom_fail(error, "this version of MCAP is not supported, only 0");
    return (!source->seekable || read_summary(bag, error)) && jump(bag, 0, error);
}

const BagContainer mcap_container = {
    .name = "mcap",
    .magic = "\x89MCAP",
    .state_size = sizeof(Mcap),
    .open = open_mcap,
    .next = next_record,
    .jump = jump,
};
