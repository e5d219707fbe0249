/* Reads ROS 1 bags: dvs_msgs/EventArray, event_camera_msgs/EventPacket and sensor_msgs/Image. */
#include "base/numbers.h"
#include "formats/decoder.h"
#include "formats/ros_message.h"
#include "formats/unpacker.h"

#define MAGIC "#ROSBAG V2.0\n"

enum {
    OP_MESSAGE = 2,
    OP_BAG_HEADER = 3,
    OP_CHUNK = 5,
    OP_CONNECTION = 7,
    MAX_CONNECTIONS = 256,
};

typedef struct {
    uint64_t id;
    RosKind kind;
    char topic[64];
} Connection;

typedef struct {
    Connection connections[MAX_CONNECTIONS]; /* those of a kind that matters */
    int connection_count;
    const Connection *events, *images; /* the first of each chosen topic */
    int64_t index_offset;
    bool indexed; /* all connections are known */
    Unpacker unpacker;
    Bytes chunk; /* the records of a compressed chunk that are still to be taken */
    RosEvents pending;
} Rosbag;

static bool recognises(const Decoder *decoder)
{
    return source_starts_with(&decoder->source, "#ROSBAG");
}

/* The value of one of a header's fields, which are "name=value"; `name` includes the sign. */
static Bytes field(Bytes header, const char *name)
{
    while (header.count) {
        Bytes value = ros_take_array(&header, 1);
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

/* The images that belong to a camera share most of its topic, and are raw rather than rendered. */
static size_t kinship(const Connection *images, const Connection *events)
{
    size_t shared = 0;
    while (events->topic[shared] && events->topic[shared] == images->topic[shared])
        shared++;
    return 2 * shared + (strstr(images->topic, "image_raw") != NULL);
}

static void choose_images(Rosbag *self)
{
    for (int i = 0; self->events && i < self->connection_count; i++) {
        const Connection *images = &self->connections[i];
        if (images->kind == ROS_IMAGE &&
            (!self->images || kinship(images, self->events) > kinship(self->images, self->events)))
            self->images = images;
    }
}

static bool take_connection(Decoder *decoder, Bytes header, Bytes data, LoomError *error)
{
    Rosbag *self = decoder->state;
    Connection added = {number_field(header, "conn="), ros_kind(field(data, "type=")), ""};
    Bytes topic = field(header, "topic=");
    if (added.kind == ROS_OTHER || !topic.at)
        return true;
    memcpy(added.topic, topic.at, MIN(topic.count, sizeof added.topic - 1));
    bool new_topic = true;
    for (int i = 0; i < self->connection_count; i++) {
        if (self->connections[i].id == added.id)
            return true;
        new_topic &= strcmp(self->connections[i].topic, added.topic) != 0;
    }
    if (self->connection_count == MAX_CONNECTIONS)
        return loom_fail(error, "it has more connections than the limit of %d", MAX_CONNECTIONS);
    Connection *connection = &self->connections[self->connection_count++];
    *connection = added;
    if ((added.kind == ROS_EVENT_ARRAY || added.kind == ROS_EVENT_PACKET) && new_topic &&
        decoder_offer_stream(decoder, added.topic))
        self->events = connection;
    choose_images(self);
    return true;
}

static bool take_message(Decoder *decoder, Bytes header, Bytes data, LoomError *error)
{
    Rosbag *self = decoder->state;
    uint64_t id = number_field(header, "conn=");
    const Connection *connection = self->connections, *end = connection + self->connection_count;
    while (connection < end && connection->id != id)
        connection++;
    if (connection == end)
        return true;
    decoder->facts.imu_samples += connection->kind == ROS_IMU;
    if (self->images && strcmp(connection->topic, self->images->topic) == 0)
        return ros_take_image(decoder, data, error);
    return !self->events || strcmp(connection->topic, self->events->topic) != 0 ||
           ros_take_events(&self->pending, self->events->kind, data, error);
}

static Bytes take_coming_chunk(const void *context, Bytes *rest)
{
    (void)context;
    Bytes header = ros_take_array(rest, 1), data = ros_take_array(rest, 1);
    return number_field(header, "op=") == OP_CHUNK ? data : (Bytes){0};
}

static bool take_chunk(Decoder *decoder, Bytes header, Bytes data, LoomError *error)
{
    Rosbag *self = decoder->state;
    Bytes name = field(header, "compression=");
    if (!bytes_are(name, "lz4") && !bytes_are(name, "bz2"))
        return loom_fail(error, "the bag's compression \"%.*s\" is unknown",
                         (int)MIN(name.count, 20), name.at ? (const char *)name.at : "");
    Packing packing = bytes_are(name, "lz4") ? PACKING_LZ4 : PACKING_BZIP2;
    decoder->facts.compression = packing_name(packing);
    /* A recorder that was killed leaves its last chunk without a length. */
    if (!data.count)
        return decoder->ended = decoder->facts.truncated = true;
    if (!unpacker_unpack(&self->unpacker, packing, &decoder->source, take_coming_chunk, NULL, &data,
                         error))
        return false;
    self->chunk = data;
    return true;
}

static bool take_record(Decoder *decoder, Bytes *records, bool in_chunk, LoomError *error)
{
    Rosbag *self = decoder->state;
    Bytes header = ros_take_array(records, 1), data = ros_take_array(records, 1);
    if (!data.at)
        return loom_fail(error, "a chunk of the bag is damaged");
    uint64_t op = number_field(header, "op=");
    if (op == OP_BAG_HEADER && !self->index_offset)
        self->index_offset = (int64_t)(number_field(header, "index_pos=") & INT64_MAX / 2);
    return op == OP_MESSAGE              ? take_message(decoder, header, data, error)
           : op == OP_CONNECTION         ? take_connection(decoder, header, data, error)
           : op == OP_CHUNK && !in_chunk ? take_chunk(decoder, header, data, error)
                                         : true;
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

static bool next_record(Decoder *decoder, LoomError *error)
{
    Rosbag *self = decoder->state;
    Source *source = &decoder->source;
    if (self->chunk.count)
        return take_record(decoder, &self->chunk, true, error);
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
    return take_record(decoder, &record, false, error);
}

static bool jump(Decoder *decoder, double share, LoomError *error)
{
    Rosbag *self = decoder->state;
    self->chunk.count = 0;
    self->pending = (RosEvents){0};
    bool can_jump = self->indexed && self->events && self->events->kind == ROS_EVENT_ARRAY;
    return decoder_jump_packets(decoder, can_jump ? share : 0, skip_record, error);
}

static bool read_index(Decoder *decoder, LoomError *error)
{
    Rosbag *self = decoder->state;
    Source *source = &decoder->source;
    if (!source->seekable || !self->index_offset || self->index_offset >= source->size)
        return true;
    if (!source_seek(source, self->index_offset, error))
        return false;
    while (!decoder->ended) {
        if (!next_record(decoder, error))
            return false;
    }
    self->indexed = !decoder->facts.truncated;
    decoder->ended = false;
    return (!self->indexed || decoder_require_stream(decoder, error)) && jump(decoder, 0, error);
}

static bool open_rosbag(Decoder *decoder, LoomError *error)
{
    Rosbag *self = decoder->state;
    Source *source = &decoder->source;
    if (!source_starts_with(source, MAGIC))
        return loom_fail(error, "this version of ROS bags is not supported, only 2.0");
    if (decoder->options.frames && !source_make_seekable(source, NULL, error))
        return false;
    decoder->data_offset = (int64_t)strlen(MAGIC);
    decoder->frames_from = INT64_MAX;
    if (!source_seek(source, decoder->data_offset, error) || !next_record(decoder, error) ||
        !read_index(decoder, error))
        return false;
    /* Only the messages state the sensor's size. */
    while (!self->pending.started && !decoder->ended) {
        if (!next_record(decoder, error))
            return false;
    }
    decoder->may_have_frames = self->images || !self->indexed;
    decoder->frames_from = INT64_MIN;
    if (!decoder_require_stream(decoder, error) ||
        !decoder_set_sensor(decoder, self->pending.width, self->pending.height, error))
        return false;
    if (!source->seekable)
        return true;
    decoder->ended = false;
    decoder->facts.frames = decoder->facts.imu_samples = 0;
    return jump(decoder, 0, error);
}

static bool read_rosbag(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Rosbag *self = decoder->state;
    if (!self->pending.bytes.count)
        return next_record(decoder, error);
    ros_give_events(decoder, &self->pending, events, room);
    return true;
}

static void close_rosbag(Decoder *decoder)
{
    unpacker_free(&((Rosbag *)decoder->state)->unpacker);
}

const RecordingFormat rosbag_format = {
    .name = "rosbag",
    .state_size = sizeof(Rosbag),
    .recognises = recognises,
    .open = open_rosbag,
    .read = read_rosbag,
    .jump = jump,
    .close = close_rosbag,
};
