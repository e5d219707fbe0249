/* Each window's events, counted by pixel and polarity. */
#include "representation.h"

static const LoomOption options[] = {REPRESENTATION_OPTIONS, {0}};

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const Representation *self = state;
    self->kernels->count(self->layout, events, tensor->data);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    const Drawer drawer = {.draw = draw, .in_parts = true};
    return representation_start(state, node, input, outputs, 2, drawer, error);
}

LOOM_NODE(count_image, Representation, REPRESENTATION_NODE,
          .about = "Counts each window's events by pixel, in two channels: OFF and ON.",
          .options = options, .start = start);
