/* Keeps the events of a lattice of pixels. */
#include <evloom/numbers.h>

#include <math.h>
#include <string.h>

#include "kernels/gates.h"
#include "setting.h"

enum {
    TRIAL_EVENTS = 1 << 14, /* under `keep`, the lattice is judged once, by the first events */
    TRIAL_MAX_CELL = 64,    /* sparser lattices keep too few of those to be judged */
};

typedef struct {
    int64_t rx, ry, ox, oy;
    const GateKernels *kernels;
    LoomNode *node;
    bool *told; /* of a change of lattice; this outlasts the samples */
    Lattice lattice;
    double keep; /* 0 unless the lattice is on trial */
    LoomEvents trial;
} Spatial;

static const LoomOption options[] = {
    LOOM_INTEGER(Spatial, rx, "rx", "", "keep one column in this many", .min = 1,
                 .max = LOOM_MAX_SIDE),
    LOOM_INTEGER(Spatial, ry, "ry", "", "keep one row in this many", .min = 1,
                 .max = LOOM_MAX_SIDE),
    LOOM_INTEGER(Spatial, ox, "ox", "0", "the first column kept; below rx", .min = 0,
                 .max = LOOM_MAX_SIDE),
    LOOM_INTEGER(Spatial, oy, "oy", "0", "the first row kept; below ry", .min = 0,
                 .max = LOOM_MAX_SIDE),
    {0},
};

/* The share that a lattice keeps: of the trial's events if there are any, else of the pixels. */
static double share_of(const Spatial *self, Lattice lattice)
{
    if (!self->trial.count)
        return 1.0 / lattice.rx / lattice.ry;
    bool marks[TRIAL_EVENTS];
    self->kernels->lattice(&self->trial, lattice, marks);
    int kept = 0;
    for (size_t i = 0; i < self->trial.count; i++)
        kept += marks[i];
    return kept / (double)self->trial.count;
}

/* The lattice whose share is nearest; of those within a few per cent, the most nearly square. */
static Lattice nearest_lattice(const Spatial *self, double keep)
{
    Lattice best = {1, 1, 0, 0};
    double least = INFINITY;
    for (uint32_t ry = 1; ry <= MIN(1 / keep + 1, LOOM_MAX_SIDE); ry++)
        for (uint32_t more = 0; more < 2; more++) {
            uint32_t rx = (uint32_t)MAX(1, MIN(1 / keep / ry + more, LOOM_MAX_SIDE));
            Lattice lattice = {rx, ry, (uint32_t)self->ox % rx, (uint32_t)self->oy % ry};
            double cost = MAX(fabs(share_of(self, lattice) / keep - 1), 0.05) +
                          0.02 * fabs(log((double)rx / ry));
            if (cost < least - 1e-9) {
                least = cost;
                best = lattice;
            }
        }
    return best;
}

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    Spatial *self = state;
    self->kernels = PICK_KERNELS(gates);
    self->node = node;
    if (!self->rx && !self->ry && plan->keep > 0) {
        double keep = take_keep(plan);
        Lattice lattice = self->lattice = nearest_lattice(self, keep);
        self->keep = lattice.rx * lattice.ry <= TRIAL_MAX_CELL ? keep : 0;
        loom_note(node, "keep=%g takes rx=%u, ry=%u, which is %.3g of the pixels", keep, lattice.rx,
                  lattice.ry, share_of(self, lattice));
        return (self->told = loom_alloc(node, sizeof *self->told, error));
    }
    self->lattice = (Lattice){(uint32_t)MAX(self->rx, 1), (uint32_t)MAX(self->ry, 1),
                              (uint32_t)self->ox, (uint32_t)self->oy};
    if (!require_setting(plan, "rx and ry", self->rx || self->ry, error))
        return false;
    return (self->lattice.ox < self->lattice.rx && self->lattice.oy < self->lattice.ry) ||
           loom_fail(error, "ox must be below rx, and oy below ry");
}

static bool start(void *state, LoomSensor sensor, LoomError *error)
{
    (void)sensor;
    Spatial *self = state;
    if (self->keep == 0)
        return true;
    self->trial.x = loom_subsampler_alloc(TRIAL_EVENTS * sizeof(uint16_t), error);
    self->trial.y = loom_subsampler_alloc(TRIAL_EVENTS * sizeof(uint16_t), error);
    return self->trial.x && self->trial.y;
}

/* On some sensors every other column is busier. A lattice that clearly misses gives way. */
static void end_trial(Spatial *self)
{
    double noise = 2 / sqrt(self->keep * TRIAL_EVENTS);
    double miss = fabs(share_of(self, self->lattice) / self->keep - 1);
    Lattice other = miss > 0.1 + noise ? nearest_lattice(self, self->keep) : self->lattice;
    if (fabs(share_of(self, other) / self->keep - 1) < miss - noise) {
        if (!*self->told)
            loom_note(self->node,
                      "the pixels are not equally busy, so after %d events keep=%g takes "
                      "rx=%u, ry=%u",
                      TRIAL_EVENTS, self->keep, other.rx, other.ry);
        *self->told = true;
        self->lattice = other;
    }
    self->keep = 0;
}

static void mark(void *state, const LoomEvents *events, bool *keep)
{
    Spatial *self = state;
    LoomEvents some = *events;
    if (self->keep > 0) {
        size_t count = some.count = MIN(events->count, TRIAL_EVENTS - self->trial.count);
        self->kernels->lattice(&some, self->lattice, keep);
        memcpy(self->trial.x + self->trial.count, some.x, count * sizeof *some.x);
        memcpy(self->trial.y + self->trial.count, some.y, count * sizeof *some.y);
        self->trial.count += count;
        if (self->trial.count == TRIAL_EVENTS)
            end_trial(self);
        some =
            (LoomEvents){.count = events->count - count, .x = some.x + count, .y = some.y + count};
        keep += count;
    }
    self->kernels->lattice(&some, self->lattice, keep);
}

LOOM_SUBSAMPLER(subsample_spatial, Spatial,
                .about = "Keeps one column in rx and one row in ry; coordinates stay as they are.",
                .options = options, .prepare = prepare, .start = start, .mark = mark);
