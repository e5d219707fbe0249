/* Drops the events of a random interval. */
#include "../subsample/kernels/gates.h"
#include "in_time.h"

typedef struct {
    InTime in_time;
    int64_t start_us, length_us;
} DropByTime;

static const LoomOption options[] = {
    RATIO_OPTIONS("0.2", "the interval, as a fraction of the time from first event to last"),
    PROBABILITY_OPTION("1"),
    {0},
};

/* Times wrap around, so what lies outside the interval is one span too. */
static void mark(const void *state, Block *block)
{
    const DropByTime *self = state;
    PICK_KERNELS(gates)->span(
        block->events.t, block->events.count, self->start_us + self->length_us,
        self->length_us ? -(uint64_t)self->length_us : UINT64_MAX, block->keep);
}

static bool drop(void *state, LoomNode *node, const TimeSpan *span, LoomMessage *output,
                 LoomError *error)
{
    DropByTime *self = state;
    const Augmenter *augmenter = &self->in_time.augmenter;
    int64_t duration = span->last - span->first + 1;
    self->length_us = (int64_t)((double)duration * augmenter_ratio(augmenter));
    self->start_us =
        span->first + (int64_t)(loom_uniform(span->key, 0) * (double)(duration - self->length_us));
    if (!self->length_us)
        self->start_us = span->first;
    return sieve_events(&augmenter->sieve, node, span->inputs, mark, self, output, error);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    return in_time_start(state, node, inputs, outputs, drop, error);
}

LOOM_NODE(drop_by_time, DropByTime, IN_TIME_NODE,
          .about = "Augments: drops the events of a random interval.", .options = options,
          .start = start);
