/* Keeps a span of time. */
#include "kernels/gates.h"

typedef struct {
    int64_t start_us, end_us;
    const GateKernels *kernels;
    bool begun;
    int64_t first_us;
} TimeRange;

static const LoomOption options[] = {
    LOOM_DURATION(TimeRange, start_us, "start", "0s", "the first time kept, after the first event",
                  .min = 0, .max = 1e15),
    LOOM_DURATION(TimeRange, end_us, "end", "", "the first time no longer kept, counted likewise",
                  .min = 1, .max = 1e15),
    {0},
};

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    (void)sensor;
    TimeRange *self = state;
    self->kernels = PICK_KERNELS(gates);
    if (self->end_us == 0)
        self->end_us = -LOOM_LONG_AGO;
    return self->start_us < self->end_us || loom_fail(error, "end must be later than start");
}

static void mark(void *state, const LoomEvents *events, bool *keep)
{
    TimeRange *self = state;
    if (!self->begun)
        self->first_us = events->t[0];
    self->begun = true;
    /* An event that steps back before the first one is still at the start. */
    int64_t start = self->start_us ? self->start_us : LOOM_LONG_AGO;
    self->kernels->span(events->t, events->count, self->first_us + start,
                        (uint64_t)self->end_us - (uint64_t)start, keep);
}

LOOM_SUBSAMPLER(
    time_range, TimeRange,
    .about = "Keeps a span of time, counted from the first event of each sample or after a reset.",
    .options = options, .start = start, .mark = mark);
