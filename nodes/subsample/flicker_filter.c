/*
 * Removes a lamp's flicker. Under it a pixel gives a burst of ON events and one of OFF events in
 * each period. Once its bursts keep that time, as many events as they usually hold are dropped.
 * More events, and those at other times, have some other cause and pass.
 */
#include <evloom/node.h>
#include <evloom/numbers.h>

enum {
    AHEAD = 32, /* events between a prefetch and its use */
    /* The time since a burst began is told in steps, up to this many of the longer period. */
    STEPS = 2048,
    MOST_PERIODS = 16,
    FIRST_STEP = 1 << 15, /* of time 0, so that a fresh pixel's last burst is long past */
    /* The usual size of a burst is kept in such parts of an event, and sinks by one a period. */
    PARTS = 16,
    GROWTH = 6,     /* at most, so that one large burst does not hide the next object's events */
    MOST_SIZE = 15, /* bursts that reach it are dropped whole */
};

/* How that time fits a period. */
typedef enum {
    TOO_SOON,
    ON_TIME,
    ROUGHLY_ON_TIME,
    SKIPPED_PERIODS,
    OUT_OF_TIME,
    TOO_LATE,
    TIMINGS,
} Timing;

#define ON_TIME_TOLERANCE 0.05
#define ROUGH_TOLERANCE 0.25

/* The bits of a pixel's state, and two more that say what an event has done. */
enum {
    SCORE = 15,
    FLICKERS = 4,    /* the score from which events are dropped */
    FAST = 1 << 4,   /* it follows the higher of the two frequencies */
    WAS_ON = 1 << 5, /* the latest burst's polarity */
    STATES = 1 << 6,
    BEGINS_BURST = 1 << 6,
    STRAYS = 1 << 7, /* it is in no burst */
};

typedef struct {
    uint16_t began[2]; /* the latest burst of each polarity, in the low bits of its step */
    uint8_t usual[2];
    uint8_t size; /* of the latest burst, so far */
    uint8_t state;
} Pixel;

typedef struct {
    uint8_t timings[STEPS];                     /* slow * TIMINGS + fast */
    uint8_t next[TIMINGS * TIMINGS][2][STATES]; /* by timings, polarity and state */
} Rules;

typedef struct {
    double frequency;
    int shift; /* from a time to its step */
    Rules *rules;
    Pixel *pixels;
    size_t width;
} FlickerFilter;

static const LoomOption options[] = {
    LOOM_NUMBER(FlickerFilter, frequency, "frequency", "",
                "of the mains or the light, in Hz; twice that goes too. By default 100 and 120",
                .min = 10, .max = 2000),
    {0},
};

static Timing timing_of(double periods)
{
    int whole = (int)(periods + 0.5);
    double off = periods > whole ? periods - whole : whole - periods;
    if (whole > MOST_PERIODS)
        return TOO_LATE;
    if (periods < 1 - ROUGH_TOLERANCE)
        return TOO_SOON;
    if (off <= ON_TIME_TOLERANCE)
        return whole == 1 ? ON_TIME : SKIPPED_PERIODS;
    return whole == 1 && off <= ROUGH_TOLERANCE ? ROUGHLY_ON_TIME : OUT_OF_TIME;
}

static int next_state(int state, bool on, const int timings[2])
{
    static const int gains[TIMINGS] = {[TOO_SOON] = -3,
                                       [ON_TIME] = 2,
                                       [SKIPPED_PERIODS] = 2,
                                       [OUT_OF_TIME] = -3,
                                       [TOO_LATE] = -SCORE};
    int score = state & SCORE;
    bool fast = state & FAST, turns = on != (bool)(state & WAS_ON);
    if (!turns && timings[fast] == TOO_SOON)
        return state;
    if (score < FLICKERS && gains[timings[!fast]] > gains[timings[fast]])
        fast = !fast;
    /* Stripes that pass at every third period are no lamp, so one period must have fitted first. */
    int gain = timings[fast] == SKIPPED_PERIODS && !score ? 0 : gains[timings[fast]];
    /* A slow edge can give events of one polarity at just that pace. */
    score = MIN(MAX(score + gain - (gain > 0 && !turns), 0), SCORE);
    if (gain < 0 && score >= FLICKERS)
        return (state & ~SCORE) | score | STRAYS;
    return score | fast * FAST | on * WAS_ON | BEGINS_BURST;
}

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    (void)plan;
    FlickerFilter *self = state;
    Rules *rules = self->rules = loom_alloc(node, sizeof *rules, error);
    if (!rules)
        return false;
    double slow = self->frequency > 0 ? self->frequency : 100;
    double fast = self->frequency > 0 ? 2 * self->frequency : 120;
    while ((STEPS << self->shift) < (MOST_PERIODS + 1) * 1e6 / slow)
        self->shift++;
    for (int step = 0; step < STEPS; step++) {
        double seconds = (step << self->shift) * 1e-6;
        rules->timings[step] =
            (uint8_t)(timing_of(seconds * slow) * TIMINGS + timing_of(seconds * fast));
    }
    for (int both = 0; both < TIMINGS * TIMINGS; both++)
        for (int on = 0; on < 2; on++)
            for (int from = 0; from < STATES; from++)
                rules->next[both][on][from] =
                    (uint8_t)next_state(from, on, (int[]){both / TIMINGS, both % TIMINGS});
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

/* Whether an event of a pixel that flickers is more than its lamp would give. */
static inline bool passes(Pixel *pixel, unsigned before, unsigned next, size_t polarity)
{
    if (next & STRAYS)
        return true;
    uint8_t *usual = &pixel->usual[(bool)(before & WAS_ON)];
    int learnt = MIN(MAX(*usual - 1, pixel->size * PARTS), *usual + GROWTH);
    int begins = -(int)(bool)(next & BEGINS_BURST), size = pixel->size & ~begins;
    *usual = (uint8_t)(*usual + ((learnt - *usual) & begins));
    pixel->size = (uint8_t)MIN(size + 1, MOST_SIZE);
    return (pixel->size - 1) * PARTS >= pixel->usual[polarity];
}

/* What an event does is hard to predict, so masks stand in for branches. */
static void mark(void *state, const LoomEvents *input, bool *restrict keep)
{
    const FlickerFilter self = *(FlickerFilter *)state;
    const LoomEvents events = *input;
    for (size_t i = 0; i < events.count; i++) {
        if (i + AHEAD < events.count)
            __builtin_prefetch(
                &self.pixels[events.y[i + AHEAD] * self.width + events.x[i + AHEAD]]);
        Pixel *pixel = &self.pixels[events.y[i] * self.width + events.x[i]];
        size_t polarity = events.p[i];
        uint16_t now = (uint16_t)((events.t[i] >> self.shift) + FIRST_STEP);
        uint16_t since = (uint16_t)(now - pixel->began[polarity]);
        unsigned before = pixel->state, timings = self.rules->timings[MIN(since, STEPS - 1)];
        unsigned next = self.rules->next[timings][polarity][before];
        unsigned begins = -(unsigned)(bool)(next & BEGINS_BURST);
        pixel->began[polarity] += (uint16_t)(since & begins);
        pixel->state = next % STATES;
        if ((next & SCORE) >= FLICKERS) {
            keep[i] = passes(pixel, before, next, polarity);
            continue;
        }
        unsigned size = MIN((pixel->size & ~begins) + 1, MOST_SIZE);
        pixel->size = (uint8_t)size;
        pixel->usual[polarity] = (uint8_t)(size * PARTS);
        keep[i] = true;
    }
}

LOOM_SUBSAMPLER(flicker_filter, FlickerFilter,
                .about = "Removes the flicker of lamps on the mains.", .options = options,
                .prepare = prepare, .start = start, .mark = mark);
