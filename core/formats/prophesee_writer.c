/* Writes Prophesee's formats: RAW as EVT2 or EVT3, and DAT. */
#include "base/numbers.h"
#include "formats/encoder.h"
#include "formats/kernels/decoding.h"

/* Older Metavision releases open only files of a camera that they know. */
static bool begin_raw(Encoder *encoder, int version, LoomError *error)
{
    LoomSensor sensor = encoder->options.sensor;
    static const int systems[2][2] = {{21, 26}, {40, 48}};
    int system = systems[version - 2][sensor.width > 640 || sensor.height > 480];
    return output_file_printf(encoder->file, error,
                              "%% evt %d.0\n%% format EVT%d;height=%d;width=%d\n"
                              "%% geometry %dx%d\n%% integrator_name Prophesee\n"
                              "%% system_ID %d\n%% end\n",
                              version, version, sensor.height, sensor.width, sensor.width,
                              sensor.height, system);
}

/* ---- EVT2 --------------------------------------------------------------------------------- */

static bool evt2_can_follow(int64_t previous, int64_t t)
{
    return unwrap(previous >> 6, (uint32_t)(t >> 6) & 0x0FFFFFFF, 28) == t >> 6;
}

static bool begin_evt2(Encoder *encoder, LoomError *error)
{
    *(int64_t *)encoder->state = -1; /* the last TIME_HIGH that was sent */
    return begin_raw(encoder, 2, error);
}

static uint32_t evt2_time_high(int64_t t)
{
    return UINT32_C(8) << 28 | ((uint32_t)(t >> 6) & 0x0FFFFFFF);
}

static bool write_evt2_trigger(Encoder *encoder, const LoomTrigger *trigger, LoomError *error)
{
    *(int64_t *)encoder->state = trigger->t >> 6;
    uint32_t word = UINT32_C(10) << 28 | (uint32_t)(trigger->t & 63) << 22 |
                    (uint32_t)trigger->channel << 8 | (trigger->kind == LOOM_RISING);
    return encoder_emit(encoder, put_u32(put_u32(encoder->bytes, evt2_time_high(trigger->t)), word),
                        error);
}

static bool write_evt2(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    const LoomEvents events = *piece;
    uint8_t *to = encoder->bytes;
    int64_t high = *(int64_t *)encoder->state;
    for (size_t i = 0; i < events.count; i++) {
        int64_t t = events.t[i];
        /* Every word is stored, and stays only if it is needed: branches would be mispredicted. */
        put_u32(to, evt2_time_high(t));
        to += t >> 6 != high ? 4 : 0;
        high = t >> 6;
        to = put_u32(to, (uint32_t)events.p[i] << 28 | (uint32_t)(t & 63) << 22 |
                             (uint32_t)events.x[i] << 11 | events.y[i]);
    }
    *(int64_t *)encoder->state = high;
    return encoder_emit(encoder, to, error);
}

const EventFileFormat evt2_writer = {
    .name = "EVT2",
    .state_size = sizeof(int64_t),
    .max_side = 2048,
    .trigger_channels = 32,
    .trigger_words = true,
    .can_follow = evt2_can_follow,
    .begin = begin_evt2,
    .write = write_evt2,
    .write_trigger = write_evt2_trigger,
};

/* ---- EVT3 --------------------------------------------------------------------------------- */

/* A gap costs two bytes for each 4096 us, so the longest, of 4.8 hours, costs 8 MiB. */
#define EVT3_LONGEST_GAP (INT64_C(1) << 34)

typedef struct {
    int64_t high;
    int low, y; /* -1 where the word must be sent again */
} Evt3;

static bool evt3_can_follow(int64_t previous, int64_t t)
{
    if (t >= previous)
        return t - previous < EVT3_LONGEST_GAP;
    return t >> 24 == previous >> 24 && (previous >> 12) - (t >> 12) < 2048;
}

static bool begin_evt3(Encoder *encoder, LoomError *error)
{
    *(Evt3 *)encoder->state = (Evt3){-1, -1, -1};
    return begin_raw(encoder, 3, error);
}

/* Readers count wraps, so each value on the way is sent; only the first wrap may begin anywhere. */
static bool send_highs(Encoder *encoder, int64_t from, int64_t high, uint8_t **to, LoomError *error)
{
    const uint8_t *full = encoder->bytes + (size_t)ENCODER_PIECE_EVENTS * ENCODER_EVENT_BYTES / 2;
    for (int64_t next = MIN(high, from < 0 ? 4095 : from + 1); next <= high; next++) {
        *to = put_u16(*to, (uint16_t)(0x8000 | (next & 4095)));
        if (*to >= full && !encoder_emit(encoder, *to, error))
            return false;
        *to = *to >= full ? encoder->bytes : *to;
    }
    return true;
}

static bool write_evt3(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    const LoomEvents events = *piece;
    Evt3 sent = *(Evt3 *)encoder->state;
    uint8_t *to = encoder->bytes;
    for (size_t i = 0; i < events.count; i++) {
        int64_t high = events.t[i] >> 12;
        if (high != sent.high) {
            uint8_t *after = to;
            if (!send_highs(encoder, sent.high, high, &after, error))
                return false;
            to = after;
            sent = (Evt3){high, -1, -1};
        }
        int low = (int)(events.t[i] & 4095), y = events.y[i];
        put_u16(to, (uint16_t)(0x6000 | low));
        to += low != sent.low ? 2 : 0;
        put_u16(to, (uint16_t)y);
        to += y != sent.y ? 2 : 0;
        to = put_u16(to, (uint16_t)(0x2000 | events.p[i] << 11 | events.x[i]));
        sent = (Evt3){high, low, y};
    }
    *(Evt3 *)encoder->state = sent;
    return encoder_emit(encoder, to, error);
}

static bool write_evt3_trigger(Encoder *encoder, const LoomTrigger *trigger, LoomError *error)
{
    Evt3 *sent = encoder->state;
    uint8_t *to = encoder->bytes;
    int64_t high = trigger->t >> 12;
    if (high != sent->high && !send_highs(encoder, sent->high, high, &to, error))
        return false;
    *sent = (Evt3){high, (int)(trigger->t & 4095), -1};
    to = put_u16(to, (uint16_t)(0x6000 | sent->low));
    to = put_u16(to, (uint16_t)(0xA000 | trigger->channel << 8 | (trigger->kind == LOOM_RISING)));
    return encoder_emit(encoder, to, error);
}

const EventFileFormat evt3_writer = {
    .name = "EVT3",
    .extensions = {".raw"},
    .state_size = sizeof(Evt3),
    .max_side = 2048,
    .trigger_channels = 16,
    .trigger_words = true,
    .can_follow = evt3_can_follow,
    .begin = begin_evt3,
    .write = write_evt3,
    .write_trigger = write_evt3_trigger,
};

/* ---- DAT ---------------------------------------------------------------------------------- */

static bool dat_can_follow(int64_t previous, int64_t t)
{
    return unwrap(previous, (uint32_t)t, 32) == t;
}

static bool begin_dat(Encoder *encoder, LoomError *error)
{
    LoomSensor sensor = encoder->options.sensor;
    return output_file_printf(encoder->file, error,
                              "%% Data file containing CD events.\n%% Version 2\n"
                              "%% Height %d\n%% Width %d\n\x0C\x08",
                              sensor.height, sensor.width);
}

static bool write_dat(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    const LoomEvents events = *piece;
    uint8_t *to = encoder->bytes;
    for (size_t i = 0; i < events.count; i++) {
        uint64_t address = (uint64_t)events.p[i] << 28 | (uint64_t)events.y[i] << 14 | events.x[i];
        to = put_u64(to, address << 32 | (uint32_t)events.t[i]);
    }
    return encoder_emit(encoder, to, error);
}

const EventFileFormat dat_writer = {
    .name = "DAT",
    .extensions = {".dat"},
    .max_side = 16384,
    .can_follow = dat_can_follow,
    .begin = begin_dat,
    .write = write_dat,
};
