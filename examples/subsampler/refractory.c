/* Keeps an event only if its pixel has been quiet for a while. */
#include <evloom/node.h>

typedef struct {
    int64_t quiet_us;
    LoomPixelTimes last;
} State;

static const LoomOption options[] = {
    LOOM_DURATION(State, quiet_us, "quiet", "1ms", "how long a pixel must rest"),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    State *self = state;
    return loom_pixel_times_init(&self->last, sensor, error);
}

/* To rank events instead, fill in `float *scores` and name the function as .score below. */
static void mark(void *state, const LoomEvents *events, bool *keep)
{
    State *self = state;
    for (size_t i = 0; i < events->count; i++) {
        int64_t *last = loom_pixel_time(&self->last, events->x[i], events->y[i]);
        keep[i] = events->t[i] - *last >= self->quiet_us;
        *last = events->t[i];
    }
}

LOOM_SUBSAMPLER(refractory, State, .about = "Keeps events whose pixel has been quiet.",
                .options = options, .start = start, .mark = mark);
