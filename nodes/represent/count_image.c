/* Each window's events, counted by pixel and polarity. */
#include <evloom/representation.h>

#include "kernels/draw.h"

static const LoomOption options[] = {LOOM_REPRESENTATION_OPTIONS, {0}};

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const LoomRepresentation *self = state;
    PICK_KERNELS(draw)->count(self->layout, events, tensor->data);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    const LoomDrawer drawer = {.draw = draw, .in_parts = true, .timeless = true};
    return loom_representation_start(state, node, input, outputs, 2, drawer, error);
}

LOOM_NODE(count_image, LoomRepresentation, LOOM_REPRESENTATION_NODE,
          .about = "Counts each window's events by pixel, in two channels: OFF and ON.",
          .options = options, .start = start);
