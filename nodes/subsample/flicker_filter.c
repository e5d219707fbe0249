/*
 * Removes a lamp's flicker. Under it a pixel gives a burst of ON events and one of OFF events in
 * each period. Once its bursts keep that time, as many events as they usually hold are dropped. The
 * rest, which something else has caused, pass.
 */
#include <evloom/node.h>
#include <evloom/numbers.h>

enum {
    AHEAD = 16, /* events between a prefetch and its use */
    /* A pixel's score, and what a burst adds to it by the time since the last of its polarity. */
    FLICKERS = 4,
    MOST_SCORE = 15,
    ON_TIME = 2,
    SKIPPED_PERIODS = 1,
    ROUGHLY_ON_TIME = 0,
    OUT_OF_TIME = -3,
    /* Such times are told apart in steps, up to this many of the longest period. */
    STEPS = 512,
    MOST_PERIODS = 4,
    /* The usual size of a burst is kept in such parts of an event, and sinks by one a period. */
    PARTS = 16,
};

#define ON_TIME_TOLERANCE 0.05
#define ROUGH_TOLERANCE 0.25

typedef struct {
    uint32_t began[2]; /* the latest burst of each polarity, in the low bits of its time */
    uint16_t usual[2];
    uint16_t size; /* of the burst so far, in parts */
    uint8_t score;
    uint8_t sign; /* of that burst: 1 + its polarity, or 0 before the first */
} Pixel;

typedef struct {
    double frequency;
    int shift;           /* from a time to its step */
    uint32_t longest_us; /* that a burst can last */
    int8_t gains[STEPS];
    Pixel *pixels;
    size_t width;
} FlickerFilter;

static const LoomOption options[] = {
    LOOM_NUMBER(FlickerFilter, frequency, "frequency", "",
                "of the light, in Hz, which is twice that of the mains; by default 100 and 120",
                .min = 10, .max = 2000),
    {0},
};

static int gain_for(double periods)
{
    int whole = (int)(periods + 0.5);
    double off = periods > whole ? periods - whole : whole - periods;
    if (whole >= MOST_PERIODS + 1)
        return -MOST_SCORE;
    if (!whole || off > ROUGH_TOLERANCE)
        return OUT_OF_TIME;
    if (off > ON_TIME_TOLERANCE)
        return whole == 1 ? ROUGHLY_ON_TIME : OUT_OF_TIME;
    return whole == 1 ? ON_TIME : SKIPPED_PERIODS;
}

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    (void)node, (void)plan, (void)error;
    FlickerFilter *self = state;
    double slow = self->frequency > 0 ? self->frequency : 100;
    double fast = self->frequency > 0 ? self->frequency : 120;
    self->longest_us = (uint32_t)(1e6 / slow);
    while ((uint32_t)STEPS << self->shift < (MOST_PERIODS + 1) * self->longest_us)
        self->shift++;
    for (int step = 0; step < STEPS; step++) {
        double seconds = (step + 0.5) * (1 << self->shift) * 1e-6;
        self->gains[step] = (int8_t)MAX(gain_for(seconds * slow), gain_for(seconds * fast));
    }
    return true;
}

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    FlickerFilter *self = state;
    self->width = (size_t)sensor.width;
    self->pixels =
        loom_subsampler_alloc(self->width * (size_t)sensor.height * sizeof(Pixel), error);
    return self->pixels;
}

static inline void begin_burst(const FlickerFilter *self, Pixel *pixel, uint32_t t, int polarity)
{
    /* While a pixel flickers, one large burst must not hide the next object's events. */
    int size = pixel->size, usual = pixel->usual[!polarity], score = pixel->score;
    int most = score >= FLICKERS ? usual + PARTS : UINT16_MAX;
    pixel->usual[!polarity] = (uint16_t)MIN(MAX(score ? usual - 1 : 0, size), most);
    uint32_t step = (t - pixel->began[polarity]) >> self->shift;
    score += self->gains[MIN(step, STEPS - 1)];
    pixel->score = (uint8_t)MIN(MAX(score, 0), MOST_SCORE);
    pixel->began[polarity] = t;
    pixel->sign = (uint8_t)(1 + polarity);
    pixel->size = 0;
}

static void mark(void *state, const LoomEvents *input, bool *restrict keep)
{
    const FlickerFilter *self = state;
    const LoomEvents events = *input;
    Pixel *pixels = self->pixels;
    const size_t width = self->width;
    for (size_t i = 0; i < events.count; i++) {
        size_t later = MIN(i + AHEAD, events.count - 1);
        __builtin_prefetch(&pixels[events.y[later] * width + events.x[later]]);
        Pixel *pixel = &pixels[events.y[i] * width + events.x[i]];
        uint32_t t = (uint32_t)events.t[i];
        int polarity = events.p[i];
        if (pixel->sign != 1 + polarity)
            begin_burst(self, pixel, t, polarity);
        int before = pixel->size;
        pixel->size = (uint16_t)MIN(before + PARTS, UINT16_MAX);
        keep[i] = (pixel->score < FLICKERS) | (before >= pixel->usual[polarity]) |
                  (t - pixel->began[polarity] > self->longest_us);
    }
}

LOOM_SUBSAMPLER(flicker_filter, FlickerFilter,
                .about = "Removes the flicker of lamps on the mains.", .options = options,
                .prepare = prepare, .start = start, .mark = mark);
