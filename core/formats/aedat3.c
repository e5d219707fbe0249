/* Reads cAER's AEDAT 3.1: packets of records of one type. */
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/aedat_header.h"
#include "formats/bytes.h"
#include "formats/decoder.h"
#include "formats/imu_units.h"

enum {
    SPECIAL,
    POLARITY,
    FRAME,
    IMU_6,
    IMU_9,
    FRAME_HEADER_BYTES = 36,
};

typedef struct {
    uint16_t type, source;
    uint32_t record_bytes, time_offset, overflows, capacity, number, valid;
} PacketHeader;

typedef struct {
    long source;
    PacketHeader packet;
    Bytes pending; /* its records that are still to be taken */
} Aedat3;

static bool recognises(const Decoder *decoder)
{
    return source_starts_with(&decoder->source, "#!AER-DAT3.1");
}

static bool take_line(Decoder *decoder, const char *line, LoomError *error)
{
    Aedat3 *self = decoder->state;
    const char *value = line + strcspn(line, ":");
    value += strspn(value, ": ");
    if (strncmp(line, "#Format:", strlen("#Format:")) == 0 && strcmp(value, "RAW") != 0)
        return loom_fail(error, "the AEDAT 3.1 format %s is not supported, only RAW", value);
    if (strncmp(line, "#Source ", strlen("#Source ")) == 0 &&
        decoder_offer_stream(decoder, value)) {
        self->source = strtol(line + strlen("#Source "), NULL, 10);
        decoder->facts.sensor = decoder->facts.frame_size = aedat_camera_size(value);
        decoder->may_have_frames = strcasestr(value, "DAVIS");
        decoder->facts.has_imu = !strcasestr(value, "DVS128");
    }
    return true;
}

static bool open_aedat3(Decoder *decoder, LoomError *error)
{
    decoder->facts.has_triggers = true;
    char line[AEDAT_LINE_BYTES];
    do {
        if (!aedat_next_line(&decoder->source, line, error) || !take_line(decoder, line, error))
            return false;
    } while (*line && strcmp(line, "#!END-HEADER") != 0);
    return *line || loom_fail(error, "the AEDAT 3.1 header is truncated: it lacks #!END-HEADER");
}

/* Takes a packet's header, unless the file has ended, and gives the size of its body. */
static bool take_header(Decoder *decoder, size_t *bytes, LoomError *error)
{
    PacketHeader *packet = &((Aedat3 *)decoder->state)->packet;
    if (!decoder_fill_header(decoder, sizeof *packet, error))
        return false;
    if (decoder->ended)
        return true;
    memcpy(packet, decoder->source.next, sizeof *packet);
    decoder->source.next += sizeof *packet;
    *bytes = (size_t)packet->capacity * packet->record_bytes;
    if (*bytes > SOURCE_MAX_WINDOW)
        return source_fill(&decoder->source, *bytes, error);
    size_t least = packet->type == FRAME ? FRAME_HEADER_BYTES : 8;
    return (packet->number <= packet->capacity && packet->record_bytes >= least &&
            packet->time_offset <= packet->record_bytes - 4) ||
           loom_fail(error, "a packet's header is damaged");
}

static bool skip_packet(Decoder *decoder, LoomError *error)
{
    size_t bytes = 0;
    return take_header(decoder, &bytes, error) &&
           source_seek(&decoder->source, source_offset(&decoder->source) + (int64_t)bytes, error);
}

static bool next_packet(Decoder *decoder, LoomError *error)
{
    Aedat3 *self = decoder->state;
    Source *source = &decoder->source;
    size_t bytes = 0;
    if (!take_header(decoder, &bytes, error) || !source_fill(source, bytes, error))
        return false;
    if (decoder->ended)
        return true;
    decoder->facts.truncated |= source_left(source) < bytes;
    bytes = MIN(bytes, source_left(source));
    size_t records = MIN(self->packet.number, bytes / self->packet.record_bytes);
    bool wanted = decoder->facts.stream_count == 1 || self->packet.source == self->source;
    self->pending = (Bytes){source->next, wanted ? records * self->packet.record_bytes : 0};
    source->next += bytes;
    return true;
}

static int64_t time_at(const PacketHeader *packet, const uint8_t *place)
{
    return (int64_t)(packet->overflows & INT32_MAX) << 31 | (get_u32(place) & INT32_MAX);
}

static bool take_frame(Decoder *decoder, Bytes record, LoomError *error)
{
    const PacketHeader *packet = &((Aedat3 *)decoder->state)->packet;
    StoredFrame frame = {
        .exposure_start = time_at(packet, record.at + 12),
        .exposure_end = time_at(packet, record.at + 16),
        .width = get_u32(record.at + 20),
        .height = get_u32(record.at + 24),
        .x = get_u32(record.at + 28),
        .y = get_u32(record.at + 32),
        .channels = record.at[0] >> 1 & 7,
        .sample_bytes = 2,
        .bits = 16,
        .pixels = record.at + FRAME_HEADER_BYTES,
        .bytes = record.count - FRAME_HEADER_BYTES,
    };
    frame.t = (frame.exposure_start + frame.exposure_end) / 2;
    if (frame.channels != 1 && frame.channels != 3 && frame.channels != 4)
        return loom_fail(error, "a frame claims %d channels", frame.channels);
    return decoder_take_frame(decoder, &frame, error);
}

/* Floats follow the time: acceleration, rotation, temperature, and perhaps a compass. */
static bool take_imu(Decoder *decoder, Bytes record, int64_t t, LoomError *error)
{
    double values[10];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = 12 + 4 * i <= record.count
                        ? stored_number(record.at + 8 + 4 * i, (NumberType){'f', 4, false})
                        : NAN;
    LoomImu sample = {.t = t, .temperature = values[6]};
    for (int axis = 0; axis < 3; axis++) {
        sample.acceleration[axis] = values[axis] * IMU_GRAVITY;
        sample.rotation[axis] = values[3 + axis] * IMU_DEGREE;
        sample.magnetic[axis] = values[7 + axis] * IMU_MICROTESLA;
    }
    return decoder_take_imu(decoder, &sample, error);
}

static void take_events(Aedat3 *self, LoomEvents *events, size_t room)
{
    const PacketHeader packet = self->packet;
    LoomEvents out = *events;
    size_t count = MIN(self->pending.count / packet.record_bytes, room - out.count);
    const uint8_t *record = bytes_take(&self->pending, count * packet.record_bytes).at;
    for (; record && count; count--, record += packet.record_bytes) {
        uint32_t word = get_u32(record);
        append_event(&out, time_at(&packet, record + packet.time_offset), word >> 17,
                     word >> 2 & 0x7FFF, word >> 1 & 1);
        out.count -= !(word & 1);
    }
    *events = out;
}

static bool read_aedat3(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Aedat3 *self = decoder->state;
    int type = self->packet.type;
    if (!self->pending.count)
        return next_packet(decoder, error);
    if (type == POLARITY) {
        take_events(self, events, room);
        return true;
    }
    Bytes record = bytes_take(&self->pending, self->packet.record_bytes);
    if (!record.at || !(record.at[0] & 1))
        return true;
    int kind = record.at[0] >> 1;
    int64_t t = time_at(&self->packet, record.at + self->packet.time_offset);
    if (type == SPECIAL && kind >= 2 && kind <= 4)
        return decoder_take_trigger(decoder, (LoomTrigger){.t = t, .kind = kind - 2 + LOOM_RISING},
                                    error);
    if (type == IMU_6 || type == IMU_9)
        return take_imu(decoder, record, t, error);
    return type != FRAME || take_frame(decoder, record, error);
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    ((Aedat3 *)decoder->state)->pending.count = 0;
    return decoder_jump_packets(decoder, fraction, skip_packet, error);
}

const RecordingFormat aedat3_format = {
    .name = "aedat3",
    .state_size = sizeof(Aedat3),
    .recognises = recognises,
    .open = open_aedat3,
    .read = read_aedat3,
    .jump = jump,
};
