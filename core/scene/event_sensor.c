#include "scene/event_sensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "scene/kernels/levels.h"

/* An event is one number that sorts as it should: its time since the frame before, y, x and p. */
enum {
    X_SHIFT = 1,
    Y_SHIFT = 14,
    TIME_SHIFT = 27,
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
};

#define LEAST_THRESHOLD 0.01
#define LONGEST_GAP_US (INT64_C(1) << (63 - TIME_SHIFT))

typedef LIST(uint64_t) Keys;

/* One of the two is given; or neither, after the last frame. */
typedef struct {
    const uint8_t *pixels;
    int channels; /* of those */
    const float *levels;
} Frame;

struct EventSensor {
    SensorModel model;
    LoomSensor size;
    int channels;
    uint64_t key, draws;
    Arena arena;
    const LevelKernels *kernels;
    double level_of_luma[WHOLE_LUMAS];
    /* For each pixel; without sigma one row of thresholds serves all rows. */
    double *before, *after, *reference, *thresholds[2];
    double *deviates; /* normal ones, from which both kinds of threshold are made */
    int64_t *last_event;
    bool begun;
    int64_t t_first, t_before, t;
    double next_shot; /* a place among the pixels */
    Keys keys, spare;
    size_t given; /* the other keys belong to the next frame */
};

static double uniform(EventSensor *self)
{
    return loom_uniform(self->key, self->draws++);
}

static double exponential(EventSensor *self)
{
    return -log1p(-uniform(self));
}

static size_t threshold_count(const EventSensor *self)
{
    return (size_t)self->size.width * (self->model.sigma > 0 ? self->size.height : 1);
}

/* Sets the thresholds from the deviates, which are taken from `first` on and round again. */
static void reset_pixels(EventSensor *self, size_t first)
{
    size_t count = threshold_count(self);
    const SensorModel model = self->model;
    for (int on = 0; on < 2; on++) {
        const double *deviates = self->deviates + on * count, scale = on ? 1 : 1 + model.off_excess;
        double *thresholds = self->thresholds[on];
        for (size_t i = 0, from = first % count; i < count;
             i++, from = from + 1 < count ? from + 1 : 0)
            thresholds[i] =
                MAX(scale * (model.threshold + model.sigma * deviates[from]), LEAST_THRESHOLD);
    }
    for (size_t i = 0; i < (size_t)self->size.width * self->size.height; i++)
        self->last_event[i] = LOOM_LONG_AGO;
}

static bool prepare(EventSensor *self, LoomError *error)
{
    Arena *arena = &self->arena;
    size_t pixels = (size_t)self->size.width * self->size.height, bytes = pixels * sizeof(double);
    size_t count = threshold_count(self);
    if (!(self->before = arena_alloc(arena, bytes, error)) ||
        !(self->after = arena_alloc(arena, bytes, error)) ||
        !(self->reference = arena_alloc(arena, bytes, error)) ||
        !(self->last_event = arena_alloc(arena, pixels * sizeof(int64_t), error)) ||
        !(self->deviates = arena_alloc(arena, 2 * count * sizeof(double), error)) ||
        !(self->thresholds[0] = arena_alloc(arena, 2 * count * sizeof(double), error)))
        return false;
    self->thresholds[1] = self->thresholds[0] + count;
    for (size_t i = 0; i < 2 * count; i++) {
        double radius = sqrt(2 * exponential(self));
        self->deviates[i] = radius * cos(2 * M_PI * uniform(self));
    }
    for (int luma = 0; luma < WHOLE_LUMAS; luma++)
        self->level_of_luma[luma] =
            luma < LINEAR_BELOW ? luma * log(LINEAR_BELOW) / LINEAR_BELOW : log(luma);
    reset_pixels(self, 0);
    return true;
}

EventSensor *event_sensor_new(SensorModel model, LoomSensor size, int channels, uint64_t key,
                              LoomError *error)
{
    EventSensor *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (EventSensor){model, size, channels, .key = key, .kernels = PICK_KERNELS(levels)};
    if (prepare(self, error))
        return self;
    event_sensor_free(self);
    return NULL;
}

void event_sensor_restart(EventSensor *self, SensorModel model, uint64_t key)
{
    self->model = model;
    self->key = key;
    self->draws = self->keys.count = self->given = 0;
    self->begun = false;
    reset_pixels(self, loom_random(key, self->draws++));
}

static const double *row_thresholds(const EventSensor *self, bool on, size_t y)
{
    return self->thresholds[on] + (self->model.sigma > 0 ? y * self->size.width : 0);
}

static inline bool add_event(Keys *keys, int64_t late, size_t x, size_t y, bool on,
                             LoomError *error)
{
    if (keys->count == keys->room && !LIST_RESERVE(keys, 1, error))
        return false;
    keys->items[keys->count++] = (uint64_t)late << TIME_SHIFT | y << Y_SHIFT | x << X_SHIFT | on;
    return keys->count <= SENSOR_MAX_EVENTS ||
           loom_fail(error, "two frames give over %d events", SENSOR_MAX_EVENTS);
}

static void draw_next_shot(EventSensor *self)
{
    double rate = self->model.shot_hz * (double)(self->t - self->t_before) * 1e-6;
    self->next_shot += rate > 0 ? exponential(self) / rate : INFINITY;
}

/* The pixels' Poisson processes, laid end to end, are one. This follows it up to a pixel. */
static bool add_shots(EventSensor *self, size_t until, LoomError *error)
{
    for (size_t width = (size_t)self->size.width; self->next_shot < (double)until;
         draw_next_shot(self)) {
        size_t pixel = (size_t)self->next_shot;
        double late = (self->next_shot - (double)pixel) * (double)(self->t - self->t_before);
        if (!add_event(&self->keys, (int64_t)late, pixel % width, pixel / width,
                       uniform(self) < 0.5 + self->model.shot_bias, error))
            return false;
    }
    return true;
}

static bool fire(EventSensor *self, size_t x, size_t y, LoomError *error)
{
    size_t pixel = y * self->size.width + x;
    if (self->model.shot_hz > 0 && !add_shots(self, pixel, error))
        return false;
    double before = self->before[pixel], after = self->after[pixel];
    double reference = self->reference[pixel], gap = (double)(self->t - self->t_before);
    bool on = after > reference;
    double threshold = row_thresholds(self, on, y)[x],
           step = copysign(threshold, after - reference);
    do {
        reference += step;
        double fraction = (reference - before) / (after - before);
        int64_t late = (int64_t)(MIN(MAX(fraction, 0), 1) * gap);
        if (self->model.refractory_us) {
            if (self->t_before + late - self->last_event[pixel] < self->model.refractory_us)
                continue;
            self->last_event[pixel] = self->t_before + late;
        }
        if (!add_event(&self->keys, late, x, y, on, error))
            return false;
    } while (fabs(after - reference) >= threshold);
    self->reference[pixel] = reference;
    return true;
}

static bool sense_row(EventSensor *self, Frame frame, size_t y, LoomError *error)
{
    for (size_t width = (size_t)self->size.width, x = 0; x < width; x += LEVELS_RUN) {
        size_t first = y * width + x;
        PixelRun run = {.count = MIN(width - x, LEVELS_RUN),
                        .pixels = frame.pixels ? frame.pixels + first * frame.channels : NULL,
                        .given = frame.levels ? frame.levels + first : NULL,
                        .before = self->before + first,
                        .hysteresis = self->begun ? self->model.hysteresis : 0,
                        .channels = frame.channels,
                        .level_of_luma = self->level_of_luma,
                        .reference = self->reference + first,
                        .on = row_thresholds(self, true, y) + x,
                        .off = row_thresholds(self, false, y) + x,
                        .leaked = self->model.leak_hz * (double)(self->t - self->t_first) * 1e-6,
                        .levels = self->after + first};
        for (uint64_t bits = self->kernels->sense(&run); bits && self->begun; bits &= bits - 1)
            if (!fire(self, x + (size_t)__builtin_ctzll(bits), y, error))
                return false;
    }
    return true;
}

static void set_references(EventSensor *self, size_t pixels)
{
    memcpy(self->reference, self->after, pixels * sizeof(double));
    for (size_t i = 0; self->model.running && i < pixels; i++) {
        double way = 2 * uniform(self) - 1;
        size_t at = self->model.sigma > 0 ? i : i % (size_t)self->size.width;
        self->reference[i] -= way * self->thresholds[way > 0][at];
    }
}

static bool sense(EventSensor *self, Frame frame, LoomError *error)
{
    size_t all = (size_t)self->size.width * self->size.height;
    self->next_shot = 0;
    draw_next_shot(self);
    for (size_t y = 0; y < (size_t)self->size.height; y++)
        if (!sense_row(self, frame, y, error))
            return false;
    if (!self->begun)
        set_references(self, all);
    self->begun = true;
    double *levels = self->after;
    self->after = self->before;
    self->before = levels;
    return add_shots(self, all, error);
}

static void sort_by_digit(const Keys *from, Keys *to, int shift)
{
    uint32_t places[DIGITS + 1] = {0};
    const uint64_t *keys = from->items, *end = keys + from->count;
    uint64_t *sorted = to->items;
    for (const uint64_t *key = keys; key < end; key++)
        places[(*key >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        places[digit + 1] += places[digit];
    for (const uint64_t *key = keys; key < end; key++)
        sorted[places[(*key >> shift) % DIGITS]++] = *key;
    to->count = from->count;
}

static int by_value(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* The keys are in the pixels' order already, but for those that the frame before has left. */
static bool sort(EventSensor *self, LoomError *error)
{
    uint64_t gap = (uint64_t)(self->t - self->t_before);
    for (int bits = 0; gap >> bits; bits += DIGIT_BITS) {
        Keys keys = self->keys;
        if (!LIST_RESERVE(&self->spare, keys.count, error))
            return false;
        sort_by_digit(&keys, &self->spare, TIME_SHIFT + bits);
        self->keys = self->spare;
        self->spare = (Keys){keys.items, 0, keys.room};
    }
    size_t earliest = 0;
    while (earliest < self->keys.count && !(self->keys.items[earliest] >> TIME_SHIFT))
        earliest++;
    qsort(self->keys.items, earliest, sizeof(uint64_t), by_value);
    for (self->given = self->keys.count; self->given; self->given--)
        if (self->keys.items[self->given - 1] >> TIME_SHIFT < gap)
            break;
    return true;
}

static bool see(EventSensor *self, Frame frame, int64_t t, size_t *count, LoomError *error)
{
    bool ended = !frame.pixels && !frame.levels;
    Keys *keys = &self->keys;
    keys->count -= self->given;
    for (size_t i = 0; i < keys->count; i++)
        keys->items[i] = keys->items[self->given + i] % (UINT64_C(1) << TIME_SHIFT);
    if (!self->begun)
        self->t_first = self->t = t;
    self->t_before = self->t;
    self->t = ended ? self->t + 1 : t;
    self->given = 0;
    if (self->t < self->t_before || self->t - self->t_before >= LONGEST_GAP_US)
        return loom_fail(error, "a frame of %lld us cannot follow one of %lld us", (long long)t,
                         (long long)self->t_before);
    bool seen = (ended || sense(self, frame, error)) && (!keys->count || sort(self, error));
    *count = self->given;
    return seen;
}

bool event_sensor_see(EventSensor *self, const uint8_t *pixels, int64_t t, size_t *count,
                      LoomError *error)
{
    return see(self, (Frame){.pixels = pixels, .channels = self->channels}, t, count, error);
}

bool event_sensor_see_luma(EventSensor *self, const float *luma, int64_t t, size_t *count,
                           LoomError *error)
{
    return see(self, (Frame){.pixels = (const uint8_t *)luma, .channels = FLOAT_LUMA}, t, count,
               error);
}

bool event_sensor_see_levels(EventSensor *self, const float *levels, int64_t t, size_t *count,
                             LoomError *error)
{
    return see(self, (Frame){.levels = levels}, t, count, error);
}

void event_sensor_take(const EventSensor *self, LoomEvents events)
{
    const uint64_t *keys = self->keys.items;
    const int64_t t_before = self->t_before;
    for (size_t i = 0, count = self->given; i < count; i++) {
        uint64_t key = keys[i];
        events.t[i] = t_before + (int64_t)(key >> TIME_SHIFT);
        events.y[i] = (key >> Y_SHIFT) % LOOM_MAX_SIDE;
        events.x[i] = (key >> X_SHIFT) % LOOM_MAX_SIDE;
        events.p[i] = key & 1;
    }
}

void event_sensor_free(EventSensor *self)
{
    if (!self)
        return;
    arena_free(&self->arena);
    free(self->keys.items);
    free(self->spare.items);
    free(self);
}
