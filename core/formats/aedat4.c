/* Reads DV's AEDAT 4: packets of FlatBuffers, each compressed alone. */
#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"
#include "formats/aedat4_streams.h"
#include "formats/decoder.h"
#include "formats/flatbuffer.h"
#include "formats/imu_units.h"
#include "formats/unpacker.h"

enum {
    PACKET_HEADER_BYTES = 8,
    MOST_PEEKED_BYTES = 8 << 20,
    FORMAT_SLOT = 5,
};

typedef struct {
    Aedat4Streams streams;
    const Aedat4Stream *events, *frames;
    int64_t packets_end; /* where the data table begins, or -1 */
    Packing packing;
    Unpacker unpacker;
    Bytes pending; /* the events of the latest packet that are still to be given */
} Aedat4;

/* DV's network stream lacks the file's first line, and begins with the size of its header. */
static bool is_network_stream(const Source *source)
{
    return source_left(source) >= 12 && memcmp(source->next + 8, "IOHE", 4) == 0;
}

static bool recognises(const Decoder *decoder)
{
    return source_starts_with(&decoder->source, "#!AER-DAT4") ||
           is_network_stream(&decoder->source);
}

static bool is_type(const Aedat4Stream *stream, const char *type)
{
    return strcmp(stream->type, type) == 0;
}

/* The frames, IMU samples and triggers of one camera of several are those of its source. */
static bool is_of_camera(const Decoder *decoder, const Aedat4Stream *stream, const char *type)
{
    const Aedat4 *self = decoder->state;
    return is_type(stream, type) &&
           (decoder->facts.stream_count == 1 || strcmp(stream->source, self->events->source) == 0);
}

static bool choose_streams(Decoder *decoder, LoomError *error)
{
    Aedat4 *self = decoder->state;
    const Aedat4Stream *first = self->streams.items, *end = first + self->streams.count;
    for (const Aedat4Stream *stream = first; stream < end; stream++) {
        char name[sizeof stream->name + sizeof stream->source + 4];
        snprintf(name, sizeof name, "%s of %s", *stream->name ? stream->name : "events",
                 stream->source);
        if (is_type(stream, "EVTS") && decoder_offer_stream(decoder, name))
            self->events = stream;
    }
    if (!self->events)
        return decoder_require_stream(decoder, error);
    for (const Aedat4Stream *stream = first; stream < end && !self->frames; stream++) {
        if (is_of_camera(decoder, stream, "FRME"))
            self->frames = stream;
    }
    for (const Aedat4Stream *stream = first; stream < end; stream++) {
        decoder->facts.has_imu |= is_of_camera(decoder, stream, "IMUS");
        decoder->facts.has_triggers |= is_of_camera(decoder, stream, "TRIG");
    }
    if (self->frames &&
        !decoder_set_sensor(decoder, self->frames->width, self->frames->height, error))
        return false;
    decoder->facts.frame_size = decoder->facts.sensor;
    decoder->may_have_frames = self->frames;
    return decoder_set_sensor(decoder, self->events->width, self->events->height, error);
}

static FlatTable packet_root(Bytes bytes)
{
    bytes_take(&bytes, sizeof(uint32_t)); /* its size */
    return flat_root(bytes);
}

/* A pipe cannot be read twice, so the window is widened to see whether its frames have colour. */
static bool peek_at_frame(Decoder *decoder, LoomError *error)
{
    Aedat4 *self = decoder->state;
    Source *source = &decoder->source;
    for (size_t at = 0, end = PACKET_HEADER_BYTES; end <= MOST_PEEKED_BYTES;) {
        if (!source_fill(source, end, error))
            return false;
        if (source_left(source) < end)
            break;
        Bytes packed = {source->next + at + PACKET_HEADER_BYTES, get_u32(source->next + at + 4)};
        if (end < at + PACKET_HEADER_BYTES + packed.count) {
            end += packed.count;
        } else if ((int32_t)get_u32(source->next + at) != self->frames->id) {
            at = end;
            end += PACKET_HEADER_BYTES;
        } else {
            bool read = self->packing == PACKING_NONE ||
                        packer_try_unpack(&self->unpacker.packets->packer, self->packing, &packed);
            FlatTable frame = packet_root(read ? packed : (Bytes){0});
            decoder->facts.frame_channels = flat_integer(&frame, FORMAT_SLOT, 1, 0) >= 8 ? 3 : 1;
            break;
        }
    }
    return true;
}

static bool open_aedat4(Decoder *decoder, LoomError *error)
{
    Aedat4 *self = decoder->state;
    Source *source = &decoder->source;
    size_t magic = is_network_stream(source) ? 0 : strlen(AEDAT4_MAGIC);
    size_t prefix = magic + sizeof(uint32_t);
    size_t bytes = source_left(source) < prefix ? 0 : get_u32(source->next + magic);
    if (!source_fill(source, prefix + bytes, error))
        return false;
    if (source_left(source) < prefix + bytes)
        return loom_fail(error, "the AEDAT4 file is truncated within its header");
    FlatTable header = flat_root((Bytes){source->next + prefix, bytes});
    int64_t compression = flat_integer(&header, 0, 4, 0);
    self->packets_end = flat_integer(&header, 1, 8, -1);
    Bytes xml = flat_vector(&header, 2, 1);
    if (header.damaged)
        return loom_fail(error, "the AEDAT4 header is damaged");
    if (compression < 0 || compression > 4)
        return loom_fail(error, "AEDAT4 compression %" PRId64 " is unknown", compression);
    self->packing = !compression ? PACKING_NONE : compression <= 2 ? PACKING_LZ4 : PACKING_ZSTD;
    if (self->packing != PACKING_NONE)
        decoder->facts.compression = packing_name(self->packing);
    source->next += prefix + bytes;
    if (self->packets_end < source_offset(source))
        self->packets_end = -1;
    if (!aedat4_parse_streams(xml, &self->streams, error) || !choose_streams(decoder, error))
        return false;
    bool live = source->idler.call;
    return source->seekable || live || !self->frames || !decoder->options.frames ||
           peek_at_frame(decoder, error);
}

/* Shows the next packet's header, unless the packets have ended. */
static bool fill_header(Decoder *decoder, LoomError *error)
{
    const Aedat4 *self = decoder->state;
    if (self->packets_end >= 0 && source_offset(&decoder->source) >= self->packets_end) {
        decoder->ended = true;
        return true;
    }
    if (!decoder_fill_header(decoder, PACKET_HEADER_BYTES, error))
        return false;
    decoder->facts.truncated |= decoder->ended && self->packets_end >= 0;
    return true;
}

static size_t packet_bytes(const Source *source)
{
    return PACKET_HEADER_BYTES + (size_t)get_u32(source->next + 4);
}

static bool skip_packet(Decoder *decoder, LoomError *error)
{
    Source *source = &decoder->source;
    return fill_header(decoder, error) &&
           (decoder->ended ||
            source_seek(source, source_offset(source) + (int64_t)packet_bytes(source), error));
}

static bool take_frame(Decoder *decoder, FlatTable *table, LoomError *error)
{
    /* The format is OpenCV's: the depth, 0 for 8 bits and 2 for 16, plus 8 * (channels - 1). */
    int format = (uint8_t)flat_integer(table, FORMAT_SLOT, 1, 0);
    Bytes pixels = flat_vector(table, 10, 1);
    StoredFrame frame = {
        .t = flat_integer(table, 0, 8, 0),
        .exposure_start = flat_integer(table, 3, 8, 0),
        .exposure_end = flat_integer(table, 4, 8, 0),
        .width = flat_integer(table, 6, 2, 0),
        .height = flat_integer(table, 7, 2, 0),
        .x = flat_integer(table, 8, 2, 0),
        .y = flat_integer(table, 9, 2, 0),
        .channels = format / 8 + 1,
        .sample_bytes = format % 8 / 2 + 1,
        .blue_first = true,
        .pixels = pixels.at,
        .bytes = pixels.count,
    };
    if ((format & 5) || frame.channels == 2 || frame.channels > 4)
        return loom_fail(error, "the frame format %d is not supported", format);
    if (!frame.exposure_start && !frame.exposure_end) {
        frame.exposure_start = frame.t;
        frame.exposure_end = (int64_t)((uint64_t)frame.t + (uint64_t)flat_integer(table, 11, 8, 0));
    }
    return table->damaged || decoder_take_frame(decoder, &frame, error);
}

static bool take_imu(Decoder *decoder, FlatTable *table, LoomError *error)
{
    float values[10] = {0};
    flat_floats(table, 1, decoder->options.imu ? COUNT_OF(values) : 0, values);
    LoomImu sample = {.t = flat_integer(table, 0, 8, 0), .temperature = values[0]};
    for (int axis = 0; axis < 3; axis++) {
        sample.acceleration[axis] = values[1 + axis] * IMU_GRAVITY;
        sample.rotation[axis] = values[4 + axis] * IMU_DEGREE;
        sample.magnetic[axis] = values[7 + axis] * IMU_MICROTESLA;
    }
    return decoder_take_imu(decoder, &sample, error);
}

static bool take_trigger(Decoder *decoder, FlatTable *table, LoomError *error)
{
    LoomTrigger trigger = {.t = flat_integer(table, 0, 8, 0),
                           .kind = (int32_t)flat_integer(table, 1, 1, 0)};
    return decoder_take_trigger(decoder, trigger, error);
}

/* A packet of IMU samples or of triggers has a table for each. */
static bool take_samples(Decoder *decoder, FlatTable *packet, bool imu, LoomError *error)
{
    Bytes places = flat_vector(packet, 0, sizeof(uint32_t));
    for (size_t at = 0; at < places.count && !packet->damaged; at += sizeof(uint32_t)) {
        FlatTable table = flat_element(packet, places.at + at);
        if (!(imu ? take_imu : take_trigger)(decoder, &table, error))
            return false;
        packet->damaged = table.damaged;
    }
    return true;
}

static const Aedat4Stream *find_stream(const Aedat4 *self, int32_t id)
{
    for (int i = 0; i < self->streams.count; i++) {
        if (self->streams.items[i].id == id)
            return &self->streams.items[i];
    }
    return NULL;
}

static bool is_wanted(const Decoder *decoder, const Aedat4Stream *stream)
{
    const Aedat4 *self = decoder->state;
    return stream == self->events || (stream == self->frames && decoder->options.frames) ||
           is_of_camera(decoder, stream, "IMUS") || is_of_camera(decoder, stream, "TRIG");
}

static Bytes take_coming_packet(const void *context, Bytes *rest)
{
    const Decoder *decoder = context;
    const Aedat4Stream *stream = find_stream(decoder->state, (int32_t)bytes_take_number(rest, 4));
    Bytes payload = bytes_take(rest, bytes_take_number(rest, 4));
    bool skipping = source_offset(&decoder->source) < decoder->skip_before;
    return stream && !skipping && is_wanted(decoder, stream) ? payload : (Bytes){0};
}

static bool take_packet(Decoder *decoder, const Aedat4Stream *stream, Bytes bytes, LoomError *error)
{
    Aedat4 *self = decoder->state;
    bool frame = stream == self->frames && decoder->options.frames;
    decoder->facts.frames += stream == self->frames && !frame;
    if (!is_wanted(decoder, stream))
        return true;
    if (!unpacker_unpack(&self->unpacker, self->packing, &decoder->source, take_coming_packet,
                         decoder, &bytes, error))
        return false;
    FlatTable table = packet_root(bytes);
    if (stream == self->events)
        self->pending = flat_vector(&table, 0, AEDAT4_EVENT_BYTES);
    else if (!(frame ? take_frame(decoder, &table, error)
                     : take_samples(decoder, &table, is_type(stream, "IMUS"), error)))
        return false;
    return !table.damaged || loom_fail(error, "a packet is damaged");
}

static bool next_packet(Decoder *decoder, LoomError *error)
{
    const Aedat4 *self = decoder->state;
    Source *source = &decoder->source;
    if (!fill_header(decoder, error))
        return false;
    if (decoder->ended)
        return true;
    int64_t offset = source_offset(source);
    const Aedat4Stream *stream = find_stream(self, (int32_t)get_u32(source->next));
    if (offset < decoder->skip_before && (stream == self->events || stream == self->frames))
        return skip_packet(decoder, error);
    if (!decoder_fill_packet(decoder, packet_bytes(source), error))
        return false;
    if (decoder->ended)
        return true;
    Bytes payload = {source->next + PACKET_HEADER_BYTES,
                     packet_bytes(source) - PACKET_HEADER_BYTES};
    source->next = payload.at + payload.count;
    return !stream || take_packet(decoder, stream, payload, error) ||
           loom_fail_in(error, "at byte %" PRId64, offset);
}

static bool read_aedat4(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Aedat4 *self = decoder->state;
    if (!self->pending.count)
        return next_packet(decoder, error);
    size_t count = MIN(self->pending.count / AEDAT4_EVENT_BYTES, room - events->count);
    decoder->kernels->plain_records(bytes_take(&self->pending, count * AEDAT4_EVENT_BYTES).at, true,
                                    count, events);
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    ((Aedat4 *)decoder->state)->pending.count = 0;
    return decoder_jump_packets(decoder, fraction, skip_packet, error);
}

static void close_aedat4(Decoder *decoder)
{
    unpacker_free(&((Aedat4 *)decoder->state)->unpacker);
}

const RecordingFormat aedat4_format = {
    .name = "aedat4",
    .state_size = sizeof(Aedat4),
    .recognises = recognises,
    .open = open_aedat4,
    .read = read_aedat4,
    .jump = jump,
    .close = close_aedat4,
    .samples_stray = true, /* DV holds them back until it has a packet's worth */
};
