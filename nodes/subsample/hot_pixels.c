/* Mutes pixels for as long as they fire too fast. */
#include <evloom/node.h>
#include <evloom/numbers.h>

enum {
    AHEAD = 16 /* events between a prefetch and its use */
};

/* Each event books 1 / rate of its pixel's time. One that is booked too far ahead is hot. */
typedef struct {
    double rate;
    int64_t burst;
    LoomPixelTimes booked;
} HotPixels;

static const LoomOption options[] = {
    LOOM_NUMBER(HotPixels, rate, "rate", "200", "events a second that a pixel may keep up",
                .min = 0.001, .max = 1e5),
    LOOM_INTEGER(HotPixels, burst, "burst", "100", "events that it may send beyond that rate",
                 .min = 1, .max = 1e6),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    HotPixels *self = state;
    return loom_pixel_times_init(&self->booked, sensor, error);
}

static void mark(void *state, const LoomEvents *input, bool *restrict keep)
{
    const HotPixels *self = state;
    const LoomEvents events = *input;
    const LoomPixelTimes pixels = self->booked;
    const int64_t interval = (int64_t)(1e6 / self->rate), allowed = interval * self->burst;
    for (size_t i = 0; i < events.count; i++) {
        size_t later = MIN(i + AHEAD, events.count - 1);
        __builtin_prefetch(loom_pixel_time(&pixels, events.x[later], events.y[later]));
        int64_t *booked = loom_pixel_time(&pixels, events.x[i], events.y[i]);
        int64_t ahead = MAX(*booked - events.t[i], 0);
        if (ahead > 4 * allowed) /* the clock was set back */
            ahead = 0;
        keep[i] = ahead < allowed;
        *booked = events.t[i] + MIN(ahead + interval, 2 * allowed);
    }
}

LOOM_SUBSAMPLER(hot_pixels, HotPixels, .about = "Mutes pixels for as long as they fire too fast.",
                .options = options, .start = start, .mark = mark);
