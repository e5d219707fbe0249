/* Reads jAER's AEDAT 1 and 2: big-endian addresses and times, with y counted from the bottom. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/aedat_header.h"
#include "formats/decoder.h"
#include "formats/imu_units.h"

#define NO_EVENT_OF_DVS128 0x80008000U
#define NO_EVENT_OF_DAVIS 0x80000400U
#define NO_EVENT_OF_DVS640 0x80000000U

/* A pixel of the frame that is being read out holds one of these above its ten bits. */
enum {
    HAS_RESET = 1 << 10,
    HAS_SIGNAL = 1 << 11,
};

/* An IMU sample is a record for each of acceleration, temperature and rotation. */
enum {
    IMU_RECORDS = 7
};

typedef struct {
    LoomSensor size;
    bool davis, dvs640; /* how the addresses are laid out; with neither, as a DVS128's */
    size_t record_bytes;
    int64_t t;
    uint16_t *pixels;
    int64_t resets, signals; /* pixels in each state */
    int64_t first_reset, first_signal;
    double full_gravities, full_degrees; /* the IMU's ranges, or 0 if the header has none */
    int16_t imu[IMU_RECORDS];
    unsigned imu_count;
} Aedat2;

static bool recognises(const Decoder *decoder)
{
    return source_starts_with(&decoder->source, "#!AER-DAT");
}

static bool has_short_addresses(const Aedat2 *self, const Source *source)
{
    for (size_t at = 0; self->record_bytes == 8 && at + 8 <= source_left(source); at += 8) {
        if (get_u16(source->next + at) & 0xFF7F)
            return false;
    }
    return true;
}

/* A DAVIS's events leave the lowest bits clear, and a DVS640's the highest. */
static bool has_dvs640_addresses(const Source *source)
{
    uint32_t used = 0;
    for (size_t at = 0; at + 8 <= source_left(source); at += 8)
        used |= __builtin_bswap32(get_u32(source->next + at));
    return used & 1023 && !(used >> 20);
}

/* v2e writes for a DAVIS240 or a DAVIS346, and only how far the addresses reach tells which. */
static bool measure_v2e_davis(Decoder *decoder, LoomSensor *size, LoomError *error)
{
    const LoomSensor small = aedat_camera_size("DAVIS240");
    Source *source = &decoder->source;
    int64_t start = source_offset(source);
    LoomSensor reach = {0};
    for (size_t at = 0; at + 8 <= source_left(source) && !size->width;) {
        uint32_t address = __builtin_bswap32(get_u32(source->next + at));
        reach.width = MAX(reach.width, (int32_t)(address >> 12 & 1023) + 1);
        reach.height = MAX(reach.height, (int32_t)(address >> 22) + 1);
        if (reach.width > small.width || reach.height > small.height)
            *size = aedat_camera_size("DAVIS346");
        at += 8;
        if (at + 8 > source_left(source) && source->seekable) {
            source->next += at;
            at = 0;
            if (!source_fill(source, 8, error))
                return false;
        }
    }
    if (!size->width && source->seekable &&
        (reach.width == small.width || reach.height == small.height))
        *size = small;
    return source_seek(source, start, error);
}

static bool identify_camera(Decoder *decoder, const char *chip, bool by_v2e, LoomError *error)
{
    Aedat2 *self = decoder->state;
    LoomSensor given = decoder->options.sensor;
    bool unnamed = !*chip && self->record_bytes == 8;
    self->dvs640 = strcasestr(chip, ".DVS640") || (unnamed && (by_v2e || given.width == 640) &&
                                                   has_dvs640_addresses(&decoder->source));
    self->size = self->dvs640 ? (LoomSensor){640, 480} : aedat_camera_size(chip);
    self->davis = strcasestr(chip, "DAVIS");
    if (!self->size.width && !*chip && !by_v2e && has_short_addresses(self, &decoder->source)) {
        self->size = aedat_camera_size("DVS128");
    } else if (!self->size.width) {
        self->size = given;
        self->davis = true;
    }
    if (!self->size.width && unnamed && by_v2e && !measure_v2e_davis(decoder, &self->size, error))
        return false;
    if (!self->size.width)
        return loom_fail(error, "its camera (%s) is unknown; if it is a DAVIS, give sensor=WxH",
                         *chip ? chip : "the header has no AEChip");
    decoder->facts.sensor = decoder->facts.frame_size = self->size;
    decoder->facts.has_triggers = !by_v2e;
    decoder->facts.has_imu = self->davis && self->full_gravities > 0 && self->full_degrees > 0;
    decoder->may_have_frames = self->davis && !by_v2e;
    return true;
}

/* jAER's settings follow as lines of XML, such as value="ImuAccelScaleG8". */
static void take_range(const char *line, const char *prefix, double *range)
{
    const char *found = strstr(line, prefix);
    if (found)
        *range = (double)strtol(found + strlen(prefix), NULL, 10);
}

static bool open_aedat2(Decoder *decoder, LoomError *error)
{
    Aedat2 *self = decoder->state;
    Source *source = &decoder->source;
    bool first_version = source_starts_with(source, "#!AER-DAT1");
    if (!first_version && !source_starts_with(source, "#!AER-DAT2"))
        return loom_fail(error, "this version of AEDAT is unknown; 1, 2, 3.1 and 4 are read");
    self->record_bytes = first_version ? 6 : 8;
    char line[AEDAT_LINE_BYTES], chip[AEDAT_LINE_BYTES] = "";
    bool by_v2e = false;
    do {
        if (!aedat_next_line(source, line, error))
            return false;
        by_v2e |= strstr(line, "AEDat2Output") != NULL;
        take_range(line, "\"ImuAccelScaleG", &self->full_gravities);
        take_range(line, "\"GyroFullScaleDegPerSec", &self->full_degrees);
        const char *colon = strchr(line, ':');
        if (strncasecmp(line, "# AEChip:", strlen("# AEChip:")) == 0 && colon)
            snprintf(chip, sizeof chip, "%s", colon + 1 + strspn(colon + 1, " "));
    } while (*line && !strcasestr(line, "End Of ASCII Header"));
    return source_fill(source, DECODER_HEAD_BYTES, error) &&
           identify_camera(decoder, chip, by_v2e, error);
}

static size_t frame_bytes(const Aedat2 *self)
{
    return (size_t)self->size.width * (size_t)self->size.height * sizeof *self->pixels;
}

static void forget_frame(Aedat2 *self)
{
    if (self->pixels)
        memset(self->pixels, 0, frame_bytes(self));
    self->resets = self->signals = 0;
}

static bool complete_frame(Decoder *decoder, LoomError *error)
{
    Aedat2 *self = decoder->state;
    for (int64_t i = 0; i < self->signals; i++)
        self->pixels[i] &= HAS_RESET - 1;
    StoredFrame frame = {.t = (self->first_reset + self->first_signal) / 2,
                         .exposure_start = self->first_reset,
                         .exposure_end = self->first_signal,
                         .width = self->size.width,
                         .height = self->size.height,
                         .channels = 1,
                         .sample_bytes = sizeof *self->pixels,
                         .bits = 10,
                         .pixels = (const uint8_t *)self->pixels,
                         .bytes = frame_bytes(self)};
    bool taken = decoder_take_frame(decoder, &frame, error);
    forget_frame(self);
    return taken;
}

/* A pixel is its reset read less its signal read. The last pixel read out is at a corner. */
static bool take_sample(Decoder *decoder, uint32_t address, LoomError *error)
{
    Aedat2 *self = decoder->state;
    int width = self->size.width, height = self->size.height;
    int x = (int)(address >> 12 & 1023), y = (int)(address >> 22 & 511),
        value = (int)(address & 1023);
    if (x >= width || y >= height)
        return true;
    if (!self->pixels && !(self->pixels = arena_alloc(&decoder->arena, frame_bytes(self), error)))
        return false;
    uint16_t *pixel = &self->pixels[(height - 1 - y) * width + x];
    bool corner = (x == 0 || x == width - 1) && (y == 0 || y == height - 1);
    if (!(address >> 10 & 1)) {
        /* With no pixel between its reads, another frame has begun. */
        if (!self->resets && corner && (*pixel & HAS_SIGNAL))
            forget_frame(self);
        if (!self->resets && (corner || !self->signals))
            self->first_reset = self->first_signal = self->t;
        self->signals -= (*pixel & HAS_SIGNAL) != 0;
        self->resets += !(*pixel & HAS_RESET);
        *pixel = (uint16_t)(HAS_RESET | value);
    } else if (*pixel & HAS_RESET) {
        self->first_signal = self->first_signal == self->first_reset ? self->t : self->first_signal;
        self->resets--;
        self->signals++;
        *pixel = (uint16_t)(HAS_SIGNAL | MAX(0, (*pixel & 1023) - value));
    }
    return !corner || self->signals < (int64_t)width * height || complete_frame(decoder, error);
}

static bool take_imu(Decoder *decoder, uint32_t address, LoomError *error)
{
    Aedat2 *self = decoder->state;
    unsigned place = address >> 28 & 7;
    if (!decoder->facts.has_imu) {
        decoder->facts.imu_samples += place == 0;
        return true;
    }
    self->imu_count = place == 0 || place == self->imu_count ? place + 1 : 0;
    if (self->imu_count)
        self->imu[place] = (int16_t)(address >> 12);
    if (self->imu_count < IMU_RECORDS)
        return true;
    self->imu_count = 0;
    LoomImu sample = {
        .t = self->t, .magnetic = {NAN, NAN, NAN}, .temperature = self->imu[3] / 340.0 + 35};
    for (int axis = 0; axis < 3; axis++) {
        sample.acceleration[axis] = self->imu[axis] / 32768.0 * self->full_gravities * IMU_GRAVITY;
        sample.rotation[axis] = self->imu[4 + axis] / 32768.0 * self->full_degrees * IMU_DEGREE;
    }
    return decoder_take_imu(decoder, &sample, error);
}

static int trigger_kind(const Aedat2 *self, uint32_t address)
{
    unsigned edge = self->davis ? address & 7 : 0;
    return edge == 2 ? LOOM_FALLING : edge == 3 ? LOOM_RISING : LOOM_PULSE;
}

static bool take_other(Decoder *decoder, uint32_t address, LoomError *error)
{
    const Aedat2 *self = decoder->state;
    unsigned kind = address >> 10 & 3;
    if (!self->davis || !(address >> 31))
        return decoder_take_trigger(
            decoder, (LoomTrigger){.t = self->t, .kind = trigger_kind(self, address)}, error);
    if (kind == 3)
        return take_imu(decoder, address, error);
    return kind == 2 || take_sample(decoder, address, error);
}

/* Takes events up to the first record of another kind, and returns how many they were. */
static size_t take_events(Aedat2 *self, const uint8_t *record, size_t count, LoomEvents *events,
                          uint32_t *other)
{
    const Aedat2 now = *self;
    LoomEvents out = *events;
    unsigned right = (unsigned)now.size.width - 1, bottom = (unsigned)now.size.height - 1;
    uint32_t no_event = now.davis    ? NO_EVENT_OF_DAVIS
                        : now.dvs640 ? NO_EVENT_OF_DVS640
                                     : NO_EVENT_OF_DVS128;
    int64_t t = now.t;
    for (; count; count--, record += now.record_bytes) {
        uint32_t address = __builtin_bswap32(get_u32(record)) >> (64 - 8 * now.record_bytes);
        t = unwrap(t, __builtin_bswap32(get_u32(record + now.record_bytes - 4)), 32);
        if (address & no_event) {
            *other = address;
            break;
        }
        if (now.davis)
            append_event(&out, t, right - (address >> 12 & 1023), bottom - (address >> 22),
                         address >> 11 & 1);
        else if (now.dvs640)
            append_event(&out, t, right - (address >> 1 & 1023), bottom - (address >> 11 & 1023),
                         address & 1);
        else
            append_event(&out, t, right - (address >> 1 & 127), bottom - (address >> 8 & 127),
                         !(address & 1));
    }
    self->t = t;
    count = out.count - events->count;
    *events = out;
    return count;
}

static bool read_aedat2(Decoder *decoder, LoomEvents *events, size_t room, LoomError *error)
{
    Aedat2 *self = decoder->state;
    Source *source = &decoder->source;
    size_t count = 0;
    if (!decoder_fill_records(decoder, self->record_bytes, &count, error))
        return false;
    int64_t frames = decoder->facts.frames;
    for (count = MIN(count, room - events->count); count && decoder->facts.frames == frames;) {
        uint32_t other = 0;
        size_t used = take_events(self, source->next, count, events, &other);
        used += other != 0;
        source->next += used * self->record_bytes;
        count -= used;
        if (other && !take_other(decoder, other, error))
            return false;
    }
    return true;
}

static bool jump(Decoder *decoder, double fraction, LoomError *error)
{
    Aedat2 *self = decoder->state;
    self->t = self->imu_count = 0;
    forget_frame(self);
    return decoder_jump_records(decoder, fraction, self->record_bytes, error);
}

const RecordingFormat aedat2_format = {
    .name = "aedat2",
    .state_size = sizeof(Aedat2),
    .recognises = recognises,
    .open = open_aedat2,
    .read = read_aedat2,
    .jump = jump,
    .counter_range = INT64_C(1) << 32,
};
