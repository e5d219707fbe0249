/*
 * Removes a lamp's flicker. Under it a pixel gives a burst of ON events and one of OFF events in
 * each period. Once its bursts keep that time, as many events as they usually hold are dropped.
 * More events, and those at other times, have some other cause and pass.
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
    NO_TURN = -1, /* on top, if the other polarity has not come between */
    /* Such times are told apart in steps, up to this many of the longer period. */
    STEPS = 2048,
    MOST_PERIODS = 16,
    /* The usual size of a burst is kept in such parts of an event, and sinks by one a period. */
    PARTS = 16,
    GROWTH = 6, /* at most, so that one large burst does not hide the next object's events */
};

#define ON_TIME_TOLERANCE 0.05
#define ROUGH_TOLERANCE 0.25

typedef struct {
    uint32_t began[2]; /* the latest burst of each polarity, in the low bits of its time */
    uint16_t usual[2];
    uint8_t size[2]; /* of that burst so far */
    uint8_t score;
    uint8_t sign : 2; /* of the latest burst: 1 + its polarity, or 0 before the first */
    uint8_t fast : 1; /* which of the two frequencies it follows */
} Pixel;

typedef struct {
    double frequency;
    int shift;              /* from a time to its step */
    uint32_t longest_us[2]; /* that a burst can last */
    int8_t gains[2][STEPS];
    Pixel *pixels;
    size_t width;
} FlickerFilter;

static const LoomOption options[] = {
    LOOM_NUMBER(FlickerFilter, frequency, "frequency", "",
                "of the mains or the light, in Hz; twice that goes too. By default 100 and 120",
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
    double fast = self->frequency > 0 ? 2 * self->frequency : 120;
    self->longest_us[0] = (uint32_t)((1 - ROUGH_TOLERANCE) * 1e6 / slow);
    self->longest_us[1] = (uint32_t)((1 - ROUGH_TOLERANCE) * 1e6 / fast);
    while ((STEPS << self->shift) < (MOST_PERIODS + 1) * 1e6 / slow)
        self->shift++;
    for (int step = 0; step < STEPS; step++) {
        double seconds = (step + 0.5) * (1 << self->shift) * 1e-6;
        self->gains[0][step] = (int8_t)gain_for(seconds * slow);
        self->gains[1][step] = (int8_t)gain_for(seconds * fast);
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

/* False for an event that is out of time in a pixel that still flickers. It begins no burst. */
static inline bool begin_burst(const FlickerFilter *self, Pixel *pixel, uint32_t t, int polarity)
{
    uint32_t step = MIN((t - pixel->began[polarity]) >> self->shift, STEPS - 1);
    int score = pixel->score, fast = pixel->fast;
    fast ^= (score < FLICKERS) & (self->gains[!fast][step] > self->gains[fast][step]);
    int gain = (int)self->gains[fast][step];
    gain += NO_TURN * ((gain > 0) & (pixel->sign == 1 + polarity));
    pixel->score = (uint8_t)MIN(MAX(score + gain, 0), MOST_SCORE);
    if (gain < 0 && pixel->score >= FLICKERS)
        return false;
    int size = pixel->size[polarity] * PARTS, usual = pixel->usual[polarity];
    int most = score >= FLICKERS ? usual + GROWTH : UINT16_MAX;
    pixel->usual[polarity] = (uint16_t)MIN(MAX(score ? usual - 1 : 0, size), most);
    pixel->began[polarity] = t;
    pixel->size[polarity] = 0;
    pixel->sign = (1 + polarity) & 3;
    pixel->fast = fast & 1;
    return true;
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
        bool goes_on = pixel->sign == 1 + polarity &&
                       t - pixel->began[polarity] <= self->longest_us[pixel->fast];
        if (!goes_on && !begin_burst(self, pixel, t, polarity)) {
            keep[i] = true;
            continue;
        }
        int before = pixel->size[polarity];
        pixel->size[polarity] = (uint8_t)MIN(before + 1, UINT8_MAX);
        keep[i] = (pixel->score < FLICKERS) | (before * PARTS >= pixel->usual[polarity]);
    }
}

LOOM_SUBSAMPLER(flicker_filter, FlickerFilter,
                .about = "Removes the flicker of lamps on the mains.", .options = options,
                .prepare = prepare, .start = start, .mark = mark);
