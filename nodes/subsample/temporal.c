/* Keeps one slot of time in each window. */
#include <evloom/numbers.h>

#include <math.h>

#include "kernels/gates.h"
#include "setting.h"

enum {
    FIRST_PARTS = 8,    /* under `keep` the first window is cut up, so that a short stream is met */
    PAYBACK_SHARE = 16, /* a miss is paid back over this fraction of the windows so far, */
    MAX_PAYBACK = 100,  /* or over this many */
};

typedef struct {
    double ratio, phase;
    int64_t window_us;
    const GateKernels *kernels;
    double keep; /* 0 unless the ratio follows it */
    bool cut_first;

    bool begun;
    int64_t first_us;
    int64_t start_us, length_us; /* the open window */
    int64_t slot_us, slot_length_us;
    double seen, kept, windows;
    double seen_before; /* the open window */
    double most_kept;   /* in all; the slot ends early there */
} Temporal;

static const LoomOption options[] = {
    LOOM_NUMBER(Temporal, ratio, "ratio", "", "keep 1/ratio of each window", .min = 1, .max = 1e9),
    LOOM_DURATION(Temporal, window_us, "window", "10ms", "the period, counted from the first event",
                  .min = 1, .max = 3600e6),
    LOOM_NUMBER(Temporal, phase, "phase", "0", "where the slot lies: 0 is first, 1 is last",
                .min = 0, .max = 1),
    {0},
};

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    Temporal *self = state;
    self->kernels = PICK_KERNELS(gates);
    if (!require_setting(plan, "ratio", self->ratio > 0, error))
        return false;
    if (self->ratio == 0) {
        double keep = take_keep(plan);
        self->ratio = 1 / keep;
        self->keep = keep < 1 ? keep : 0;
        self->cut_first = !loom_given(node, "window");
    }
    return true;
}

/* Events need not be spread evenly over a window: lamps flicker, and simulators work in frames. */
static double steered_ratio(const Temporal *self)
{
    double payback = MAX(1, MIN(self->windows / PAYBACK_SHARE, MAX_PAYBACK));
    double excess = self->kept - self->keep * self->seen;
    double chance = sqrt(self->keep * self->seen); /* what luck alone explains is let be */
    excess = copysign(MAX(fabs(excess) - chance, 0), excess);
    double share = self->keep - excess * self->windows / (self->seen * payback + 1);
    return share > 0 ? MAX(1 / share, 1) : INFINITY;
}

/*
 * A burst that falls into one slot can be more than a young stream will ever pay back. So the count
 * is held near what will be owed if the next window is as busy as the last, or as the average.
 */
static double most_kept(const Temporal *self, int64_t length)
{
    if (self->keep == 0 || self->seen == 0)
        return INFINITY;
    double last_rate = (self->seen - self->seen_before) / (double)self->length_us;
    double mean_rate = self->seen / self->windows / (double)self->window_us;
    double owed = self->keep * (self->seen + MAX(last_rate, mean_rate) * (double)length);
    return MAX(floor(1.03 * owed + sqrt(owed) + 8), self->kept);
}

static void open_window(Temporal *self, int64_t time)
{
    int64_t since = (int64_t)((uint64_t)time - (uint64_t)self->first_us);
    int64_t length = self->window_us;
    if (self->keep > 0 && self->cut_first && since >= 0 && since < length)
        length /= FIRST_PARTS;
    self->start_us = (int64_t)((uint64_t)time - (uint64_t)((since % length + length) % length));
    self->most_kept = most_kept(self, length);
    self->seen_before = self->seen;
    self->length_us = length;

    /* Some recordings open with an event from every pixel at once, which no slot could thin. */
    double phase = length < self->window_us && since < length ? 1 : self->phase;
    double ratio = self->keep > 0 ? steered_ratio(self) : self->ratio;
    self->windows += (double)length / (double)self->window_us;
    self->slot_length_us = 0;
    if (isfinite(ratio)) {
        /* The slot holds the offsets q with from <= q * ratio < from + length. */
        double from = phase * ((double)length * (ratio - 1));
        int64_t offset = (int64_t)ceil(from / ratio);
        self->slot_us = (int64_t)((uint64_t)self->start_us + (uint64_t)offset);
        self->slot_length_us = (int64_t)ceil((from + (double)length) / ratio) - offset;
    }
}

static void mark(void *state, const LoomEvents *events, bool *keep)
{
    Temporal *self = state;
    if (!self->begun) {
        self->begun = true;
        self->first_us = events->t[0];
        open_window(self, events->t[0]);
    }
    for (size_t i = 0, run; i < events->count; i += run) {
        const int64_t *times = events->t + i;
        run = self->kernels->leading(times, events->count - i, self->start_us,
                                     (uint64_t)self->length_us);
        self->seen += (double)run;
        self->kept += (double)self->kernels->span(times, run, self->slot_us,
                                                  (uint64_t)self->slot_length_us, keep + i);
        for (size_t last = i + run; self->kept > self->most_kept; keep[last] = false)
            self->kept -= keep[--last];
        if (i + run < events->count)
            open_window(self, times[run]);
    }
}

LOOM_SUBSAMPLER(subsample_temporal, Temporal, .about = "Keeps one slot of time in each window.",
                .options = options, .prepare = prepare, .mark = mark);
