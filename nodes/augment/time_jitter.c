/* Adds normal noise to each event's time, and puts the events in order again. */
#include "base/numbers.h"
#include "data/event_room.h"
#include "in_time.h"
#include "normal.h"

typedef struct {
    InTime in_time;
    int64_t sigma_us;
    Normal normal;
} TimeJitter;

static const LoomOption options[] = {
    LOOM_DURATION(TimeJitter, sigma_us, "sigma", "1ms", "the standard deviation", .min = 0,
                  .max = 100e6),
    PROBABILITY_OPTION("1"),
    {0},
};

/* A time that would leave the span bounces back, so that no event is lost and none pile up. */
static bool jitter(void *state, LoomNode *node, const TimeSpan *span, LoomMessage *output,
                   LoomError *error)
{
    TimeJitter *self = state;
    LoomEvents events = span->events;
    if (!room_resize(&self->in_time.unsorted, 0, events.count, error))
        return false;
    const int64_t *times = events.t, low = span->first, high = span->last;
    const uint64_t key = span->key;
    events.t = loom_events(&self->in_time.unsorted).t;
    for (size_t i = 0; i < events.count; i++) {
        int64_t t = times[i] + normal_draw(&self->normal, loom_random(key, i));
        if ((uint64_t)(t - low) > (uint64_t)(high - low))
            t = t < low ? MIN(2 * low - t, high) : MAX(2 * high - t, low);
        events.t[i] = t;
    }
    return in_time_sorted(&self->in_time, node, span, &events, low, high, output, error);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    TimeJitter *self = state;
    normal_init(&self->normal, (double)self->sigma_us);
    return in_time_start(state, node, inputs, outputs, jitter, error);
}

LOOM_NODE(time_jitter, TimeJitter, IN_TIME_NODE,
          .about = "Augments: adds noise to each event's time, and sorts the events again.",
          .options = options, .start = start);
