/* Drops the events that follow another of their pixel too soon. */
#include <evloom/node.h>
#include <evloom/numbers.h>

enum {
    AHEAD = 16 /* events between a prefetch and its use */
};

typedef struct {
    int64_t period_us;
    int after_any;
    LoomPixelTimes last;
} Refractory;

static const LoomOption options[] = {
    LOOM_DURATION(Refractory, period_us, "period", "1ms",
                  "an event passes if its pixel's last one was more than this before", .min = 0,
                  .max = 3600e6),
    LOOM_CHOICE(Refractory, after_any, "after", "kept",
                "which events start the period: those that pass, or any", .choices = "kept|any"),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    Refractory *self = state;
    return loom_pixel_times_init(&self->last, sensor, error);
}

static void mark(void *state, const LoomEvents *input, bool *restrict keep)
{
    const Refractory self = *(Refractory *)state;
    const LoomEvents events = *input;
    for (size_t i = 0; i < events.count; i++) {
        size_t later = MIN(i + AHEAD, events.count - 1);
        __builtin_prefetch(loom_pixel_time(&self.last, events.x[later], events.y[later]));
        int64_t *last = loom_pixel_time(&self.last, events.x[i], events.y[i]);
        int64_t since = events.t[i] - *last;
        /* More than the period either way, since time may step back. */
        bool rested = (uint64_t)(since + self.period_us) > (uint64_t)(2 * self.period_us);
        keep[i] = rested;
        *last += since & -(int64_t)(rested | self.after_any);
    }
}

LOOM_SUBSAMPLER(refractory_filter, Refractory,
                .about = "Drops the events that follow another of their pixel too soon.",
                .options = options, .start = start, .mark = mark);
