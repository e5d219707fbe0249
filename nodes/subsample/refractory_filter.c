/*
 * Drops the events that follow another of their pixel too soon. It waits on memory, so it keeps
 * only the low 32 bits of each pixel's time, and makes sure that all of those lie near one centre.
 */
#include <evloom/node.h>
#include <evloom/numbers.h>

enum {
    AHEAD = 32,         /* events between a prefetch and its use */
    REACH_US = 1 << 29, /* of events from the centre; far more than a period */
    LONG_AGO_US = 2 * REACH_US,
};

typedef struct {
    int64_t period_us;
    int after_any;
    uint32_t *last;
    size_t width, pixels;
    int64_t centre;
} Refractory;

static const LoomOption options[] = {
    LOOM_DURATION(Refractory, period_us, "period", "1ms",
                  "an event passes if its pixel's last one was more than this before", .min = 0,
                  .max = 100e6),
    LOOM_CHOICE(Refractory, after_any, "after", "kept",
                "which events start the period: those that pass, or any", .choices = "kept|any"),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    Refractory *self = state;
    self->width = (size_t)sensor.width;
    self->pixels = self->width * (size_t)sensor.height;
    self->centre = LOOM_LONG_AGO;
    self->last = loom_subsampler_alloc(self->pixels * sizeof *self->last, error);
    return self->last;
}

static bool is_within(int64_t offset, int64_t reach)
{
    return (uint64_t)(offset + reach) <= (uint64_t)(2 * reach);
}

static void move_centre(Refractory *self, int64_t t)
{
    const int64_t centre = self->centre;
    uint32_t *last = self->last;
    for (size_t i = 0, count = self->pixels; i < count; i++) {
        int64_t offset = (int32_t)(last[i] - (uint32_t)centre);
        if (offset == -LONG_AGO_US || !is_within(centre + offset - t, REACH_US))
            last[i] = (uint32_t)(t - LONG_AGO_US);
    }
    self->centre = t;
}

/* Stops at the first event that is out of reach, and returns its place. */
static size_t mark_near(Refractory self, LoomEvents events, size_t i, bool *restrict keep)
{
    for (; i < events.count && is_within(events.t[i] - self.centre, REACH_US); i++) {
        if (i + AHEAD < events.count)
            __builtin_prefetch(&self.last[events.y[i + AHEAD] * self.width + events.x[i + AHEAD]]);
        uint32_t *last = &self.last[events.y[i] * self.width + events.x[i]];
        uint32_t since = (uint32_t)events.t[i] - *last;
        /* More than the period either way, since time may step back. */
        bool rested = !is_within((int32_t)since, self.period_us);
        keep[i] = rested;
        *last += since & -(uint32_t)(rested | self.after_any);
    }
    return i;
}

/* Only a message's first leap back is followed, or unsorted times would take for ever. */
static void mark(void *state, const LoomEvents *events, bool *keep)
{
    Refractory *self = state;
    bool leapt_back = false;
    for (size_t i = 0; (i = mark_near(*self, *events, i, keep)) < events->count;) {
        bool back = events->t[i] < self->centre;
        if (back && leapt_back)
            keep[i++] = true;
        else
            move_centre(self, events->t[i]);
        leapt_back |= back;
    }
}

LOOM_SUBSAMPLER(refractory_filter, Refractory,
                .about = "Drops the events that follow another of their pixel too soon.",
                .options = options, .start = start, .mark = mark);
