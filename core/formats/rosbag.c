/* The container of ROS 1. */
#include "base/numbers.h"
#include "formats/bag.h"

#define MAGIC "#ROSBAG V2.0\n"

enum {
    OP_MESSAGE = 2,
    OP_BAG_HEADER = 3,
    OP_CHUNK = 5,
    OP_CONNECTION = 7,
};

typedef struct {
    int64_t index_offset;
    Bytes chunk; /* the records of a compressed chunk that are still to be taken */
} Rosbag;

/* The value of one of a header's fields, which are "name=value"; `name` includes the sign. */
static Bytes field(Bytes header, const char *name)
{
    while (header.count) {
        Bytes value = ros_take_counted(&header);
        if (bytes_are(bytes_take(&value, strlen(name)), name))
            return value;
    }
    return (Bytes){0};
}

static uint64_t number_field(Bytes header, const char *name)
{
    Bytes value = field(header, name);
    return bytes_take_number(&value, MIN(value.count, sizeof(uint64_t)));
}

static Bytes take_coming_chunk(const void *context, Bytes *rest)
{
    (void)context;
    Bytes header = ros_take_counted(rest), data = ros_take_counted(rest);
    return number_field(header, "op=") == OP_CHUNK ? data : (Bytes){0};
}

static bool take_chunk(Bag *bag, Bytes header, Bytes data, LoomError *error)
{
    Rosbag *self = bag->state;
    Decoder *decoder = bag->decoder;
    Bytes name = field(header, "compression=");
    if (!bytes_are(name, "lz4") && !bytes_are(name, "bz2"))
        return loom_fail(error, "the bag's compression \"%.*s\" is unknown",
                         (int)MIN(name.count, 20), name.at ? (const char *)name.at : "");
    Packing packing = bytes_are(name, "lz4") ? PACKING_LZ4 : PACKING_BZIP2;
    decoder->facts.compression = packing_name(packing);
    /* A recorder that was killed leaves its last chunk without a length. */
    if (!data.count)
        return decoder->ended = decoder->facts.truncated = true;
    if (!unpacker_unpack(&bag->unpacker, packing, &decoder->source, take_coming_chunk, NULL, &data,
                         error))
        return false;
    self->chunk = data;
    return true;
}

static bool take_record(Bag *bag, Bytes *records, bool in_chunk, LoomError *error)
{
    Rosbag *self = bag->state;
    Bytes header = ros_take_counted(records), data = ros_take_counted(records);
    if (!data.at)
        return loom_fail(error, "a chunk of the bag is damaged");
    uint64_t op = number_field(header, "op=");
    if (op == OP_BAG_HEADER && !self->index_offset)
        self->index_offset = (int64_t)(number_field(header, "index_pos=") & INT64_MAX / 2);
    uint64_t id = number_field(header, "conn=");
    if (op == OP_CONNECTION)
        return ros_add_connection(bag->decoder, &bag->topics, id, field(header, "topic="),
                                  ros_kind(field(data, "type=")), false, error);
    if (op == OP_MESSAGE)
        return bag_take_message(bag, id, data, error);
    return op != OP_CHUNK || in_chunk || take_chunk(bag, header, data, error);
}

/* Shows the file's next record up to its data, unless the file has ended. */
static bool fill_record_header(Decoder *decoder, size_t *header_bytes, size_t *data_bytes,
                               LoomError *error)
{
    Source *source = &decoder->source;
    if (!decoder_fill_header(decoder, sizeof(uint32_t), error))
        return false;
    *header_bytes = decoder->ended ? 0 : 2 * sizeof(uint32_t) + get_u32(source->next);
    if (!decoder_fill_packet(decoder, *header_bytes, error))
        return false;
    *data_bytes = decoder->ended ? 0 : get_u32(source->next + *header_bytes - sizeof(uint32_t));
    return true;
}

static bool skip_record(Decoder *decoder, LoomError *error)
{
    size_t header_bytes = 0, data_bytes = 0;
    return fill_record_header(decoder, &header_bytes, &data_bytes, error) &&
           source_seek(&decoder->source,
                       source_offset(&decoder->source) + (int64_t)(header_bytes + data_bytes),
                       error);
}

static bool next_record(Bag *bag, LoomError *error)
{
    Rosbag *self = bag->state;
    Decoder *decoder = bag->decoder;
    Source *source = &decoder->source;
    if (self->chunk.count)
        return take_record(bag, &self->chunk, true, error);
    size_t header_bytes = 0, data_bytes = 0;
    if (!fill_record_header(decoder, &header_bytes, &data_bytes, error))
        return false;
    if (decoder->ended) {
        decoder->facts.truncated |= source_offset(source) < self->index_offset;
        return true;
    }
    /* The records of a chunk that is not compressed are read as if they stood alone. */
    Bytes header = {source->next + sizeof(uint32_t), header_bytes - 2 * sizeof(uint32_t)};
    if (bytes_are(field(header, "compression="), "none")) {
        source->next += header_bytes;
        return true;
    }
    if (!decoder_fill_packet(decoder, header_bytes + data_bytes, error))
        return false;
    if (decoder->ended)
        return true;
    Bytes record = {source->next, header_bytes + data_bytes};
    source->next += record.count;
    return take_record(bag, &record, false, error);
}

static bool jump(Bag *bag, double fraction, LoomError *error)
{
    ((Rosbag *)bag->state)->chunk.count = 0;
    bag->decoder->data_offset = (int64_t)strlen(MAGIC);
    return decoder_jump_packets(bag->decoder, fraction, skip_record, error);
}

static bool read_index(Bag *bag, LoomError *error)
{
    const Rosbag *self = bag->state;
    Decoder *decoder = bag->decoder;
    Source *source = &decoder->source;
    if (!source->seekable || !self->index_offset || self->index_offset >= source->size)
        return true;
    if (!source_seek(source, self->index_offset, error))
        return false;
    while (!decoder->ended) {
        if (!next_record(bag, error))
            return false;
    }
    bag->indexed = !decoder->facts.truncated;
    bag->topics.pending.bytes.count = 0;
    decoder->ended = false;
    return jump(bag, 0, error);
}

static bool open_rosbag(Bag *bag, LoomError *error)
{
    if (!source_starts_with(&bag->decoder->source, MAGIC))
        return loom_fail(error, "this version of ROS bags is not supported, only 2.0");
    return jump(bag, 0, error) && next_record(bag, error) && read_index(bag, error);
}

const BagContainer rosbag_container = {
    .name = "rosbag",
    .magic = "#ROSBAG",
    .state_size = sizeof(Rosbag),
    .open = open_rosbag,
    .next = next_record,
    .jump = jump,
};
