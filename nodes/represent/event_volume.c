/* The input of grafted networks: signed polarities, summed in slices of time. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "representation.h"

enum {
    AHEAD = 16 /* events between a prefetch and its use */
};

enum {
    MODE_BILINEAR,
    MODE_SUM,
};

typedef struct {
    Representation base;
    int64_t slices;
    int mode;
    bool standardise;
    /* Whole numbers, so that events that cancel leave an exact zero. All zero between windows. */
    double *sums;
    uint32_t *touched; /* each cell of `sums` that may not be zero, once */
    uint8_t *listed;   /* whether a cell is among those */
} EventVolume;

static const LoomOption options[] = {
    REPRESENTATION_OPTIONS,
    LOOM_INTEGER(EventVolume, slices, "slices", "3",
                 "slices of time, from the window's first event to its last", .min = 1, .max = 256,
                 .recorded = true),
    LOOM_CHOICE(EventVolume, mode, "mode", "bilinear",
                "share each event between its two nearest slices, or add it to one",
                .choices = "bilinear|sum", .recorded = true),
    LOOM_SWITCH(EventVolume, standardise, "standardise", "true",
                "give the cells that are not zero a mean of 0 and a deviation of 1",
                .recorded = true),
    {0},
};

static inline size_t add(const EventVolume *self, size_t cell, double amount, size_t touched)
{
    self->sums[cell] += amount;
    self->touched[touched] = (uint32_t)cell;
    touched += !self->listed[cell];
    self->listed[cell] = true;
    return touched;
}

/* Adds `span` for each event, whole or in two parts. Returns how many cells were touched. */
static size_t add_events(EventVolume self, LoomEvents events, double span)
{
    const bool shared = self.mode == MODE_BILINEAR && self.slices > 1;
    const size_t steps = (size_t)self.slices - shared;
    size_t slice = 0, touched = 0;
    double slice_start = 0;
    for (size_t i = 0; i < events.count; i++) {
        double late = (double)(events.t[i] - events.t[0]) * (double)steps - slice_start;
        for (; late >= span && slice + 1 < steps; slice++) {
            late -= span;
            slice_start += span;
        }
        size_t later = MIN(i + AHEAD, events.count - 1);
        __builtin_prefetch(self.sums + pixel_cell(&self.base, events.x[later], events.y[later]) +
                           slice);
        size_t cell = pixel_cell(&self.base, events.x[i], events.y[i]) + slice;
        double sign = 2 * events.p[i] - 1;
        touched = add(&self, cell, sign * (shared ? span - late : span), touched);
        if (shared)
            touched = add(&self, cell + 1, sign * late, touched);
    }
    return touched;
}

/* Leaves both as they are if the cells that are not zero are all alike. */
static void find_spread(const EventVolume *self, size_t touched, double *mean, double *deviation)
{
    double count = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < touched; i++) {
        count += self->sums[self->touched[i]] != 0;
        sum += self->sums[self->touched[i]];
    }
    double centre = sum / MAX(count, 1);
    for (size_t i = 0; i < touched; i++) {
        double value = self->sums[self->touched[i]];
        squares += (value != 0) * (value - centre) * (value - centre);
    }
    if (squares > 0) {
        *mean = centre;
        *deviation = sqrt(squares / count);
    }
}

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const EventVolume *self = state;
    float *volume = memset(tensor->data, 0, tensor->bytes);
    if (!events->count)
        return;
    double span = (double)MAX(events->t[events->count - 1] - events->t[0], 1);
    size_t touched = add_events(*self, *events, span);
    double mean = 0, deviation = span;
    if (self->standardise)
        find_spread(self, touched, &mean, &deviation);
    const double scale = 1 / deviation;
    for (size_t i = 0; i < touched; i++) {
        size_t cell = self->touched[i];
        volume[cell] = (float)((self->sums[cell] - (self->sums[cell] != 0) * mean) * scale);
        self->sums[cell] = 0;
        self->listed[cell] = false;
    }
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    EventVolume *self = state;
    if (!representation_start(&self->base, node, input, outputs, self->slices, draw, error))
        return false;
    self->sums = loom_alloc(node, self->base.cells * sizeof *self->sums, error);
    self->touched = loom_alloc(node, (self->base.cells + 1) * sizeof *self->touched, error);
    self->listed = loom_alloc(node, self->base.cells, error);
    return self->sums && self->touched && self->listed;
}

LOOM_NODE(event_volume, EventVolume, REPRESENTATION_NODE,
          .about = "Sums each window's polarities, as +1 and -1, in slices of time.",
          .options = options, .start = start, .stop = representation_stop);
