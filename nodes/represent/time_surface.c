/* How recently each pixel fired, as of each window's end. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/decay.h"
#include "representation.h"

typedef struct {
    Representation base;
    int64_t tau_us;
    const DecayKernels *kernels;
    LoomMessage previous; /* the surface that was sent last */
} TimeSurface;

static const LoomOption options[] = {
    REPRESENTATION_OPTIONS,
    LOOM_DURATION(TimeSurface, tau_us, "tau", "30ms", "the time in which a pixel fades to 1/e",
                  .min = 1, .max = 3600e6, .recorded = true),
    {0},
};

static void carry_over(TimeSurface *self, const LoomMessage *tensor)
{
    double elapsed = (double)(tensor->header.t_end - self->previous.header.t_end);
    if (self->previous.data && !(tensor->header.flags & LOOM_RESET))
        self->kernels->fade(self->previous.data, self->base.cells,
                            (float)exp(-MAX(elapsed, 0) / (double)self->tau_us), tensor->data);
    else
        memset(tensor->data, 0, tensor->bytes);
    loom_message_drop(&self->previous);
    self->previous = loom_message_keep(tensor);
}

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    TimeSurface *self = state;
    carry_over(self, tensor);
    float *surface = tensor->data, values[DECAY_TILE];
    for (size_t first = 0; first < events->count; first += DECAY_TILE) {
        size_t end = MIN(first + DECAY_TILE, events->count);
        self->kernels->since(events->t + first, end - first, tensor->header.t_end,
                             1 / (float)self->tau_us, values);
        for (size_t i = first; i < end; i++)
            surface[pixel_cell(&self->base, events->x[i], events->y[i]) + events->p[i]] =
                values[i - first];
    }
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    TimeSurface *self = state;
    self->kernels = PICK_KERNELS(decay);
    if (!loom_given(node, "forget")) /* a slow surface outlives the usual silence */
        self->base.rule.forget_us = MAX(self->base.rule.forget_us, 16 * self->tau_us);
    return representation_start(&self->base, node, input, outputs, 2, draw, error);
}

static void stop(void *state)
{
    loom_message_drop(&((TimeSurface *)state)->previous);
    representation_stop(state);
}

LOOM_NODE(time_surface, TimeSurface, REPRESENTATION_NODE,
          .about =
              "Gives exp(-age / tau) of each pixel's latest event at each window's end, in two "
              "channels: OFF and ON.",
          .options = options, .start = start, .stop = stop);
