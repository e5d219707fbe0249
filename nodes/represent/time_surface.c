/* How recently each pixel fired, as of each window's end. */
#include <evloom/numbers.h>
#include <evloom/representation.h>

#include <math.h>
#include <string.h>

#include "kernels/draw.h"

typedef struct {
    LoomRepresentation base;
    int64_t tau_us;
    const float *previous; /* the surface that was sent last */
    int64_t previous_end;
} TimeSurface;

static const LoomOption options[] = {
    LOOM_REPRESENTATION_OPTIONS,
    LOOM_DURATION(TimeSurface, tau_us, "tau", "30ms", "the time in which a pixel fades to 1/e",
                  .min = 1, .max = 3600e6, .recorded = true),
    {0},
};

static void fill(void *state, const LoomMessage *tensor)
{
    TimeSurface *self = state;
    const LoomRepresentation *base = &self->base;
    const int64_t now = tensor->header.t_end;
    const double rate = 1 / (double)self->tau_us, elapsed = (double)(now - self->previous_end);
    if (self->previous && !(tensor->header.flags & LOOM_RESET))
        PICK_KERNELS(draw)->fade(base->layout, self->previous, (float)exp(-MAX(elapsed, 0) * rate),
                                 tensor->data);
    else
        memset(tensor->data, 0, tensor->bytes);
    self->previous = tensor->data;
    self->previous_end = now;
}

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const TimeSurface *self = state;
    PICK_KERNELS(draw)->stamp(self->base.layout, events, tensor->header.t_end,
                              (float)(1 / (double)self->tau_us), tensor->data);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    TimeSurface *self = state;
    LoomWindowRule *rule = &self->base.cutter.rule;
    if (!loom_given(node, "forget")) /* a slow surface outlives the usual silence */
        rule->forget_us = MAX(rule->forget_us, 16 * self->tau_us);
    const LoomDrawer drawer = {.fill = fill, .draw = draw, .in_parts = true};
    return loom_representation_start(&self->base, node, input, outputs, 2, drawer, error);
}

LOOM_NODE(time_surface, TimeSurface, LOOM_REPRESENTATION_NODE,
          .about =
              "Gives exp(-age / tau) of each pixel's latest event at each window's end, in two "
              "channels: OFF and ON.",
          .options = options, .start = start);
