/* Writes AEDAT 4: events, frames, IMU samples, triggers, and the table of packets by which DV
 * seeks. */
#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/numbers.h"
#include "formats/aedat4_streams.h"
#include "formats/encoder.h"
#include "formats/imu_units.h"
#include "formats/packing.h"
#include "formats/stored_number.h"

enum {
    EVENT_STREAM,
    FRAME_STREAM,
    IMU_STREAM,
    TRIGGER_STREAM,
    PACKET_SAMPLES = 1024,
    PACKET_EVENTS = 32768,
    /* A packet also ends after so long, so that a slow stream reaches a pipe in time. */
    PACKET_US = 1000000,
    EVENTS_AT = 32,
    PIXELS_AT = 92,
    TABLE_POSITION_AT = 54,
    VTABLE_ENTRIES = 16,
    TABLE_LEAD_BYTES = 8, /* the way to its vtable, and padding */
};

typedef struct {
    int64_t offset;
    int32_t stream, bytes;
    int64_t elements, t_first, t_last;
} Entry;

typedef struct {
    int64_t t;
    float temperature, acceleration[3], rotation[3], magnetic[3];
} StoredImu;

typedef struct {
    int64_t t, kind;
} StoredTrigger;

/* How a struct is stored as one of the tables in a vector. */
typedef struct {
    const char *identifier;
    size_t bytes;
    uint16_t vtable[VTABLE_ENTRIES];
} TableType;

static const TableType entry_type = {"FTAB", sizeof(Entry), {14, 48, 8, 16, 24, 32, 40}},
                       imu_type = {"IMUS",
                                   sizeof(StoredImu),
                                   {26, 56, 8, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52}},
                       trigger_type = {"TRIG", sizeof(StoredTrigger), {8, 24, 8, 16}};

typedef struct {
    Packer packer;
    int64_t offset; /* of the next byte in the file */
    LIST(Entry) entries;
    uint8_t *frame;
    StoredImu imu[PACKET_SAMPLES];
    StoredTrigger triggers[PACKET_SAMPLES];
    size_t imu_count, trigger_count;
    size_t held; /* events in `packet` */
    uint8_t packet[EVENTS_AT + PACKET_EVENTS * AEDAT4_EVENT_BYTES];
} Aedat4Writer;

static uint8_t *put_text(uint8_t *to, const char *text)
{
    return mempcpy(to, text, strlen(text));
}

static uint8_t *put_vtable(uint8_t *to, const uint16_t *entries, size_t count)
{
    return mempcpy(to, entries, count * sizeof *entries);
}

static char *describe_stream(char *to, int id, LoomSensor size, const char *compression)
{
    static const char *const texts[][3] = {{"events", "Polarity events.", "EVTS"},
                                           {"frames", "Frames.", "FRME"},
                                           {"imu", "IMU samples.", "IMUS"},
                                           {"triggers", "Triggers.", "TRIG"}};
    to += snprintf(to, 768,
                   "<node name=\"%d\" path=\"/outInfo/%d/\">"
                   "<attr key=\"compression\" type=\"string\">%s</attr>"
                   "<attr key=\"originalModuleName\" type=\"string\">evloom</attr>"
                   "<attr key=\"originalOutputName\" type=\"string\">%s</attr>"
                   "<attr key=\"typeDescription\" type=\"string\">%s</attr>"
                   "<attr key=\"typeIdentifier\" type=\"string\">%s</attr>"
                   "<node name=\"info\" path=\"/outInfo/%d/info/\">",
                   id, id, compression, texts[id][0], texts[id][1], texts[id][2], id);
    if (id <= FRAME_STREAM)
        to += snprintf(to, 128,
                       "<attr key=\"sizeX\" type=\"int\">%d</attr>"
                       "<attr key=\"sizeY\" type=\"int\">%d</attr>",
                       size.width, size.height);
    return stpcpy(to, "<attr key=\"source\" type=\"string\">evloom</attr></node></node>");
}

static bool begin(Encoder *encoder, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    const EventFileOptions *options = &encoder->options;
    static const struct {
        uint32_t code;
        const char *name;
    } packings[] = {[PACKING_LZ4] = {1, "LZ4"}, [PACKING_ZSTD] = {3, "ZSTD"}, {0, "NONE"}};
    const char *name = packings[options->compression].name;
    char xml[4096];
    char *end = stpcpy(xml, "<dv version=\"2.0\"><node name=\"outInfo\" path=\"/outInfo/\">");
    end = describe_stream(end, EVENT_STREAM, options->sensor, name);
    if (options->frame_channels)
        end = describe_stream(end, FRAME_STREAM, options->frame_size, name);
    if (options->imu)
        end = describe_stream(end, IMU_STREAM, options->sensor, name);
    if (options->triggers)
        end = describe_stream(end, TRIGGER_STREAM, options->sensor, name);
    uint32_t length = (uint32_t)(stpcpy(end, "</node></dv>") - xml), padding = 4 - length % 4;

    uint8_t *to = put_u32(put_text(encoder->bytes, AEDAT4_MAGIC), 48 + length + padding);
    to = put_text(put_u32(to, 24), "IOHE");
    to = put_vtable(to, (const uint16_t[]){0, 0, 0, 10, 20, 4, 12, 8}, 8);
    to = put_u32(put_u32(put_u32(to, 10), packings[options->compression].code), 12);
    to = put_text(put_u32(put_u64(to, UINT64_MAX), length), xml);
    to = (uint8_t *)memset(to, 0, padding) + padding;
    self->offset = to - encoder->bytes;
    size_t pixels = (size_t)options->frame_size.width * (size_t)options->frame_size.height *
                    (size_t)options->frame_channels;
    self->frame = arena_alloc(&encoder->arena, PIXELS_AT + pixels, error);
    return self->frame && encoder_emit(encoder, to, error);
}

static bool write_packet(Encoder *encoder, Bytes bytes, Entry entry, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    if (!packer_pack(&self->packer, (Packing)encoder->options.compression, &bytes, error))
        return false;
    uint8_t header[8];
    put_u32(put_u32(header, (uint32_t)entry.stream), (uint32_t)bytes.count);
    entry.offset = self->offset + (int64_t)sizeof header;
    entry.bytes = (int32_t)bytes.count;
    self->offset = entry.offset + entry.bytes;
    return (output_file_is_direct(encoder->file) || LIST_ADD(&self->entries, entry, error)) &&
           output_file_write(encoder->file, header, sizeof header, error) &&
           output_file_write(encoder->file, bytes.at, bytes.count, error);
}

/* Begins a FlatBuffer whose root has one field, a vector, and returns where its elements go. */
static uint8_t *put_vector_root(uint8_t *to, const char *identifier, size_t count, size_t bytes)
{
    to = put_text(put_u32(put_u32(to, (uint32_t)(EVENTS_AT - 4 + bytes)), 16), identifier);
    to = put_vtable(to, (const uint16_t[]){0, 6, 8, 4}, 4);
    return put_u32(put_u32(put_u32(to, 6), 4), (uint32_t)count);
}

static size_t tables_bytes(const TableType *type, size_t count)
{
    return ROUND_UP(4 * count, 8) + sizeof type->vtable + count * (TABLE_LEAD_BYTES + type->bytes);
}

/* The vector's offsets, one vtable for all, and then the tables, each aligned to 8 bytes. */
static Bytes compose_tables(const TableType *type, const void *items, size_t count, uint8_t *buffer)
{
    uint8_t *first = put_vector_root(buffer, type->identifier, count, tables_bytes(type, count));
    put_u32(first + 4 * count, 0);
    uint8_t *vtable = first + ROUND_UP(4 * count, 8);
    uint8_t *to = put_vtable(vtable, type->vtable, VTABLE_ENTRIES);
    for (size_t i = 0; i < count; i++) {
        put_u32(first + 4 * i, (uint32_t)(to - (first + 4 * i)));
        to = put_u64(to, (uint64_t)(to - vtable));
        to = mempcpy(to, (const char *)items + i * type->bytes, type->bytes);
    }
    return (Bytes){buffer, (size_t)(to - buffer)};
}

/* Each item begins with its time. */
static bool flush_tables(Encoder *encoder, int stream, const void *items, size_t *held,
                         LoomError *error)
{
    const TableType *type = stream == IMU_STREAM ? &imu_type : &trigger_type;
    size_t count = *held;
    if (!count)
        return true;
    *held = 0;
    Entry entry = {.stream = stream,
                   .elements = (int64_t)count,
                   .t_first = (int64_t)get_u64(items),
                   .t_last = (int64_t)get_u64((const char *)items + (count - 1) * type->bytes)};
    return write_packet(encoder, compose_tables(type, items, count, encoder->bytes), entry, error);
}

static bool flush_samples(Encoder *encoder, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    return flush_tables(encoder, IMU_STREAM, self->imu, &self->imu_count, error) &&
           flush_tables(encoder, TRIGGER_STREAM, self->triggers, &self->trigger_count, error);
}

static bool write_imu(Encoder *encoder, const LoomImu *sample, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    StoredImu *stored = &self->imu[self->imu_count++];
    *stored = (StoredImu){.t = sample->t, .temperature = (float)sample->temperature};
    for (int axis = 0; axis < 3; axis++) {
        stored->acceleration[axis] = (float)(sample->acceleration[axis] / IMU_GRAVITY);
        stored->rotation[axis] = (float)(sample->rotation[axis] / IMU_DEGREE);
        stored->magnetic[axis] = (float)(sample->magnetic[axis] / IMU_MICROTESLA);
    }
    return self->imu_count < PACKET_SAMPLES || flush_samples(encoder, error);
}

static bool write_trigger(Encoder *encoder, const LoomTrigger *trigger, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    self->triggers[self->trigger_count++] = (StoredTrigger){trigger->t, (uint8_t)trigger->kind};
    return self->trigger_count < PACKET_SAMPLES || flush_samples(encoder, error);
}

/* The samples of their time go before them. */
static bool flush_events(Encoder *encoder, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    size_t count = self->held, bytes = count * AEDAT4_EVENT_BYTES;
    if (!flush_samples(encoder, error))
        return false;
    if (!count)
        return true;
    self->held = 0;
    const uint8_t *first = put_vector_root(self->packet, "EVTS", count, bytes);
    Entry entry = {.stream = EVENT_STREAM,
                   .elements = (int64_t)count,
                   .t_first = (int64_t)get_u64(first),
                   .t_last = (int64_t)get_u64(first + bytes - AEDAT4_EVENT_BYTES)};
    return write_packet(encoder, (Bytes){self->packet, EVENTS_AT + bytes}, entry, error);
}

static bool write_events(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    const LoomEvents events = *piece;
    uint8_t *first = self->packet + EVENTS_AT;
    for (size_t i = 0; i < events.count;) {
        int64_t deadline = (self->held ? (int64_t)get_u64(first) : events.t[i]) + PACKET_US;
        size_t held = self->held;
        for (; i < events.count && held < PACKET_EVENTS && events.t[i] < deadline; i++, held++)
            put_u64(put_u64(first + held * AEDAT4_EVENT_BYTES, (uint64_t)events.t[i]),
                    (uint64_t)events.p[i] << 32 | (uint32_t)events.y[i] << 16 | events.x[i]);
        self->held = held;
        if (i < events.count && !flush_events(encoder, error))
            return false;
    }
    return true;
}

static bool write_frame(Encoder *encoder, const RecordingFrame *frame, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    LoomSensor size = encoder->options.frame_size;
    int channels = encoder->options.frame_channels;
    size_t bytes = (size_t)size.width * (size_t)size.height * (size_t)channels;
    uint8_t *to =
        put_text(put_u32(put_u32(self->frame, (uint32_t)(PIXELS_AT - 4 + bytes)), 36), "FRME");
    to = put_vtable(to, (const uint16_t[]){28, 48, 8, 0, 0, 16, 24, 44, 40, 42, 0, 0, 4, 32}, 14);
    to = put_u64(put_u32(put_u32(to, 28), 44), (uint64_t)frame->t);
    to = put_u64(put_u64(to, (uint64_t)frame->exposure_start), (uint64_t)frame->exposure_end);
    to = put_u64(to, (uint64_t)(frame->exposure_end - frame->exposure_start));
    to = put_u16(put_u16(to, (uint16_t)size.width), (uint16_t)size.height);
    to = put_u32(put_u32(to, 8 * (uint32_t)(channels - 1)), (uint32_t)bytes);
    memcpy(to, frame->pixels, bytes);
    for (size_t i = 0; channels == 3 && i < bytes; i += 3) {
        to[i] = frame->pixels[i + 2];
        to[i + 2] = frame->pixels[i];
    }
    Entry entry = {.stream = FRAME_STREAM, .elements = 1, .t_first = frame->t, .t_last = frame->t};
    return flush_events(encoder, error) &&
           write_packet(encoder, (Bytes){self->frame, PIXELS_AT + bytes}, entry, error);
}

static bool end(Encoder *encoder, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    if (!flush_events(encoder, error))
        return false;
    if (output_file_is_direct(encoder->file))
        return true;
    size_t count = self->entries.count;
    uint8_t *buffer =
        arena_alloc(&encoder->arena, EVENTS_AT + tables_bytes(&entry_type, count), error);
    if (!buffer)
        return false;
    Bytes table = compose_tables(&entry_type, self->entries.items, count, buffer);
    return packer_pack(&self->packer, (Packing)encoder->options.compression, &table, error) &&
           output_file_write(encoder->file, table.at, table.count, error) &&
           output_file_patch(encoder->file, TABLE_POSITION_AT, &self->offset, sizeof self->offset,
                             error);
}

static void close_writer(Encoder *encoder)
{
    Aedat4Writer *self = encoder->state;
    packer_free(&self->packer);
    free(self->entries.items);
}

const EventFileFormat aedat4_writer = {
    .name = "AEDAT4",
    .extensions = {".aedat4"},
    .state_size = sizeof(Aedat4Writer),
    .trigger_channels = 1,
    .begin = begin,
    .write = write_events,
    .write_frame = write_frame,
    .write_imu = write_imu,
    .write_trigger = write_trigger,
    .end = end,
    .close = close_writer,
};
