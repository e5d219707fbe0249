/* Removes noise: events that no neighbouring pixel has announced. */
#include <evloom/node.h>
#include <evloom/numbers.h>

enum {
    AHEAD = 12 /* events between a prefetch and its use */
};

typedef struct {
    int64_t within_us;
    LoomPixelTimes neighbour; /* when one of a pixel's neighbours last fired */
} BackgroundActivity;

static const LoomOption options[] = {
    LOOM_DURATION(BackgroundActivity, within_us, "within", "2ms",
                  "how recently one of the eight neighbours must have fired", .min = 1,
                  .max = 3600e6),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    BackgroundActivity *self = state;
    return loom_pixel_times_init(&self->neighbour, sensor, error);
}

static void mark(void *state, const LoomEvents *input, bool *restrict keep)
{
    const BackgroundActivity *self = state;
    const LoomEvents events = *input;
    const LoomPixelTimes pixels = self->neighbour;
    const int64_t within = self->within_us;
    for (size_t i = 0; i < events.count; i++) {
        size_t later = MIN(i + AHEAD, events.count - 1);
        const int64_t *soon = loom_pixel_time(&pixels, events.x[later], events.y[later]);
        __builtin_prefetch(soon - pixels.row);
        __builtin_prefetch(soon);
        __builtin_prefetch(soon + pixels.row);

        int64_t *here = loom_pixel_time(&pixels, events.x[i], events.y[i]);
        int64_t *above = here - pixels.row, *below = here + pixels.row;
        const int64_t time = events.t[i];
        /* Less than `within` apart either way, since time may step back. */
        keep[i] = (uint64_t)(time - *here + within - 1) < (uint64_t)(2 * within - 1);
        above[-1] = above[0] = above[1] = time;
        here[-1] = here[1] = time;
        below[-1] = below[0] = below[1] = time;
    }
}

LOOM_SUBSAMPLER(background_activity, BackgroundActivity,
                .about = "Removes noise: events with no recent one at a neighbouring pixel.",
                .options = options, .start = start, .mark = mark);
