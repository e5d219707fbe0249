/* Reads Event Stream (.es) files of DVS and ATIS cameras, whose y counts from the bottom. */
#include "formats/decoder.h"

#define MAGIC "Event Stream"

enum {
    HEADER_BYTES = 20,
    RECORD_BYTES = 5,
    TYPE_DVS = 1,
    TYPE_ATIS = 2,
};

typedef struct {
    int64_t t;
    unsigned top; /* the highest y */
    bool atis;
} EventStream;

static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    return source_starts_with(source, MAGIC) && source_left(source) > strlen(MAGIC) &&
           source->next[strlen(MAGIC)] < '\t';
}

static bool open_event_stream(Decoder *decoder, LoomError *error)
{
    EventStream *self = decoder->state;
    const uint8_t *header = decoder->source.next;
    if (source_left(&decoder->source) < HEADER_BYTES)
        return loom_fail(error, "the Event Stream file is truncated within its header");
    int version = header[12], type = header[15], height = get_u16(header + 18);
    if (version != 2)
        return loom_fail(error, "Event Stream version %d is not supported, only 2", version);
    if (type != TYPE_DVS && type != TYPE_ATIS)
        return loom_fail(error, "Event Stream type %d (%s) has no ON and OFF events", type,
                         type == 4 ? "colour"
                         : type    ? "unknown"
                                   : "generic");
    *self = (EventStream){.top = (unsigned)height - 1, .atis = type == TYPE_ATIS};
    decoder->source.next += HEADER_BYTES;
    return decoder_set_sensor(decoder, get_u16(header + 16), height, error);
}

/* Stops before a record that is not all there. */
static inline __attribute__((always_inline)) const uint8_t *
take_bytes(EventStream *self, bool atis, const uint8_t *next, const uint8_t *end,
           LoomEvents *events, size_t room)
{
    LoomEvents out = *events;
    int64_t t = self->t;
    unsigned top = self->top;
    while (next < end && out.count < room) {
        unsigned byte = *next;
        if (byte >= (atis ? 0xFC : 0xFE)) {
            t += atis ? 63 * (byte & 3) : 127 * (byte & 1);
            next++;
            continue;
        }
        if (end - next < RECORD_BYTES)
            break;
        t += byte >> (1 + atis);
        append_event(&out, t, get_u16(next + 1), top - get_u16(next + 3), byte >> atis & 1);
        out.count -= atis & byte; /* an exposure measurement */
        next += RECORD_BYTES;
    }
    self->t = t;
    *events = out;
    return next;
}

static bool read_event_stream(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    EventStream *self = decoder->state;
    Source *source = &decoder->source;
    if (!source_fill(source, RECORD_BYTES, error))
        return false;
    const uint8_t *first = source->next;
    source->next = self->atis ? take_bytes(self, true, first, source->end, events, room)
                              : take_bytes(self, false, first, source->end, events, room);
    decoder->ended = source->next == first;
    decoder->facts.truncated |= decoder->ended && source_left(source);
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    (void)fraction;
    ((EventStream *)decoder->state)->t = 0;
    return source_seek(&decoder->source, decoder->data_offset, error);
}

const RecordingFormat event_stream_format = {
    .name = "es",
    .state_size = sizeof(EventStream),
    .recognises = recognises,
    .open = open_event_stream,
    .read = read_event_stream,
    .jump = jump,
    .resumable = true,
};
