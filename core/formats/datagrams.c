/* Reads the events that faery and AEStream send over UDP: bare records, some to a datagram. */
#include "base/clock.h"
#include "base/numbers.h"
#include "formats/decoder.h"

#define SPIF_UNTIMED 0x80000000U
/* A datagram waits so long for others, so that a busy camera does not wake the graph for each. */
#define GATHERING_SECONDS 0.0003

typedef enum {
    UNKNOWN,
    T64_X16_Y16_ON8,
    T32_X16_Y15_ON1,
    AESTREAM_TIMED,
    AESTREAM_UNTIMED, /* whose events get the time of their arrival */
} Layout;

static const size_t record_bytes[] = {
    [T64_X16_Y16_ON8] = 13, [T32_X16_Y15_ON1] = 8, [AESTREAM_TIMED] = 8, [AESTREAM_UNTIMED] = 4};

typedef struct {
    Layout layout;
    int64_t t;
} Datagrams;

static bool recognises(const Decoder *decoder)
{
    return decoder->source.datagrams;
}

/* Appends one record, with a time that is not yet unwrapped. False if it is none of this layout. */
static inline bool take_record(Layout layout, const uint8_t *record, LoomEvents *events)
{
    uint32_t first = get_u32(record);
    if (layout == T64_X16_Y16_ON8) {
        append_event(events, (int64_t)get_u64(record), get_u16(record + 8), get_u16(record + 10),
                     record[12]);
        return record[12] <= 1;
    }
    if (layout == T32_X16_Y15_ON1) {
        append_event(events, first, get_u16(record + 4), get_u16(record + 6) >> 1, record[6] & 1);
        return true;
    }
    bool timed = layout == AESTREAM_TIMED;
    append_event(events, timed ? get_u32(record + 4) : 0, first >> 16 & 0x7FFF, first & 0x7FFF,
                 first >> 15 & 1);
    return timed == !(first & SPIF_UNTIMED);
}

/* Whether the datagram is then whole records of nearby times, nearly all inside the sensor. */
static bool fits(const Decoder *decoder, Layout layout)
{
    const Source *source = &decoder->source;
    LoomSensor sensor = decoder->options.sensor;
    size_t count = source_left(source) / record_bytes[layout], strays = 0;
    int64_t t = 0, latest = 0;
    uint16_t x = 0, y = 0;
    uint8_t p = 0;
    for (size_t i = 0; i < count; i++, latest = t) {
        if (!take_record(layout, source->next + i * record_bytes[layout],
                         &(LoomEvents){0, &t, &x, &y, &p}))
            return false;
        strays += x >= sensor.width || y >= sensor.height || t < 0 || t >= EVENT_MAX_TIME ||
                  (i && (uint64_t)t - (uint64_t)latest > 1 << 20);
    }
    return source_left(source) % record_bytes[layout] == 0 && strays <= count / 16;
}

static bool choose_layout(Decoder *decoder, LoomError *error)
{
    Datagrams *self = decoder->state;
    int fitting = 0;
    for (Layout layout = T64_X16_Y16_ON8; layout <= AESTREAM_UNTIMED; layout++) {
        if (fits(decoder, layout)) {
            self->layout = layout;
            fitting++;
        }
    }
    return fitting == 1 ||
           loom_fail(error,
                     "the first datagram fits %s of faery's and AEStream's layouts on this sensor; "
                     "give the right sensor, or encoding=faery, faery32, aestream or "
                     "aestream_untimed",
                     fitting ? "several" : "none");
}

static bool open_datagrams(Decoder *decoder, LoomError *error)
{
    Datagrams *self = decoder->state;
    int encoding = decoder->options.encoding;
    if (encoding && encoding <= RAW_ENCODINGS)
        return loom_fail(error, "only the encodings of faery and AEStream are read over UDP");
    self->layout = encoding ? (Layout)(encoding - RAW_ENCODINGS) : UNKNOWN;
    return decoder->options.sensor.width ||
           loom_fail(error, "datagrams do not state their sensor's size: give sensor=WxH");
}

/* Appends records of a layout with a short counter, or none. False if one is not of it. */
static bool take_short_records(const Datagrams *self, const uint8_t *records, size_t count,
                               LoomEvents *events)
{
    const Layout layout = self->layout;
    int64_t t = layout == AESTREAM_UNTIMED ? (int64_t)(1e6 * clock_seconds()) : self->t;
    for (size_t i = 0; i < count; i++) {
        if (!take_record(layout, records + i * record_bytes[layout], events))
            return false;
        int64_t *stored = &events->t[events->count - 1];
        *stored = t = layout == AESTREAM_UNTIMED ? t : unwrap(t, (uint32_t)*stored, 32);
    }
    return true;
}

/* Takes as many of the window's records as there is room for. False if one is none. */
static bool take_records(Decoder *decoder, LoomEvents *events, size_t room)
{
    Datagrams *self = decoder->state;
    Source *source = &decoder->source;
    size_t bytes = record_bytes[self->layout],
           count = MIN(source_left(source) / bytes, room - events->count);
    LoomEvents taken = events_part(*events, events->count, 0);
    if (source_left(source) % bytes ||
        (self->layout == T64_X16_Y16_ON8
             ? decoder->kernels->plain_records(source->next, false, count, &taken) > 1
             : !take_short_records(self, source->next, count, &taken)))
        return false;
    Bounds bounds = decoder->kernels->bounds(&taken);
    if (bounds.t_min < 0 || bounds.t_max >= EVENT_MAX_TIME)
        return false;
    source->next += count * bytes;
    self->t = taken.t[count - 1];
    events->count += count;
    return true;
}

static bool read_datagrams(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Datagrams *self = decoder->state;
    Source *source = &decoder->source;
    bool waits = !source_left(source);
    if (!source_fill(source, 1, error))
        return false;
    if (waits)
        interruption_await(-1, clock_seconds() + GATHERING_SECONDS);
    decoder->ended = !source_left(source);
    if (decoder->ended)
        return true;
    if (!self->layout && !choose_layout(decoder, error))
        return false;
    /* Anyone may send to a port, so one datagram of another kind does not end the run. */
    if (!take_records(decoder, events, room)) {
        decoder->facts.stray_datagrams++;
        source->next = source->end;
    }
    if (!source_left(source) && !source->interrupted)
        source_take_waiting(source);
    return true;
}

const RecordingFormat datagrams_format = {
    .name = "udp",
    .state_size = sizeof(Datagrams),
    .recognises = recognises,
    .open = open_datagrams,
    .read = read_datagrams,
};
