/* Writes AEDAT 4: events, frames, and the table of packets by which DV seeks. */
#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/numbers.h"
#include "formats/aedat4_streams.h"
#include "formats/encoder.h"
#include "formats/packing.h"
#include "formats/stored_number.h"

enum {
    EVENT_STREAM,
    FRAME_STREAM,
    PACKET_EVENTS = 32768,
    /* A packet also ends after so long, so that a slow stream reaches a pipe in time. */
    PACKET_US = 1000000,
    EVENTS_AT = 32,
    PIXELS_AT = 92,
    TABLE_POSITION_AT = 54,
    ENTRY_BYTES = 48,
};

typedef struct {
    int64_t offset;
    int32_t stream, bytes;
    int64_t elements, t_first, t_last;
} Entry;

typedef struct {
    Packer packer;
    int64_t offset; /* of the next byte in the file */
    LIST(Entry) entries;
    uint8_t *frame;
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
    bool events = id == EVENT_STREAM;
    return to + snprintf(to, 1024,
                         "<node name=\"%d\" path=\"/outInfo/%d/\">"
                         "<attr key=\"compression\" type=\"string\">%s</attr>"
                         "<attr key=\"originalModuleName\" type=\"string\">evloom</attr>"
                         "<attr key=\"originalOutputName\" type=\"string\">%s</attr>"
                         "<attr key=\"typeDescription\" type=\"string\">%s</attr>"
                         "<attr key=\"typeIdentifier\" type=\"string\">%s</attr>"
                         "<node name=\"info\" path=\"/outInfo/%d/info/\">"
                         "<attr key=\"sizeX\" type=\"int\">%d</attr>"
                         "<attr key=\"sizeY\" type=\"int\">%d</attr>"
                         "<attr key=\"source\" type=\"string\">evloom</attr></node></node>",
                         id, id, compression, events ? "events" : "frames",
                         events ? "Polarity events." : "Frames.", events ? "EVTS" : "FRME", id,
                         size.width, size.height);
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

static bool flush_events(Encoder *encoder, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    size_t count = self->held, bytes = count * AEDAT4_EVENT_BYTES;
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

/* The vector's offsets, one vtable for all, and then the entries, each aligned to 8 bytes. */
static Bytes compose_table(const Aedat4Writer *self, uint8_t *buffer)
{
    size_t count = self->entries.count, offsets = ROUND_UP(4 * count, 8), vtable = 16;
    uint8_t *first = put_vector_root(buffer, "FTAB", count, offsets + vtable + count * ENTRY_BYTES);
    uint8_t *to = put_vtable(first + offsets, (const uint16_t[]){14, 48, 8, 16, 24, 32, 40, 0}, 8);
    for (size_t i = 0; i < count; i++) {
        put_u32(first + 4 * i, (uint32_t)(to - (first + 4 * i)));
        to = put_u64(to, (uint64_t)(to - (first + offsets)));
        to = mempcpy(to, &self->entries.items[i], sizeof(Entry));
    }
    return (Bytes){buffer, (size_t)(to - buffer)};
}

static bool end(Encoder *encoder, LoomError *error)
{
    Aedat4Writer *self = encoder->state;
    if (!flush_events(encoder, error))
        return false;
    if (output_file_is_direct(encoder->file))
        return true;
    uint8_t *buffer = arena_alloc(
        &encoder->arena, 2 * (size_t)EVENTS_AT + self->entries.count * (ENTRY_BYTES + 4), error);
    if (!buffer)
        return false;
    Bytes table = compose_table(self, buffer);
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
    .begin = begin,
    .write = write_events,
    .write_frame = write_frame,
    .end = end,
    .close = close_writer,
};
