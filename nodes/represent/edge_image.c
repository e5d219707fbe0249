/* Each window's ON minus OFF events, scaled by the window's own typical edge. */
#include <evloom/representation.h>

#include "kernels/draw.h"
#include "kernels/edges.h"

typedef struct {
    LoomRepresentation base;
    LoomSensor size;
    const EdgeKernels *kernels;
    float *spare;
} EdgeImage;

static const LoomOption options[] = {LOOM_REPRESENTATION_OPTIONS, {0}};

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const LoomRepresentation *base = state;
    PICK_KERNELS(draw)->count_signed(base->layout, events, tensor->data);
}

static void complete(void *state, const LoomMessage *tensor)
{
    const EdgeImage *self = state;
    self->kernels->normalise(self->size, tensor->data, self->spare);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    EdgeImage *self = state;
    self->size = (LoomSensor){input->width, input->height};
    self->kernels = PICK_KERNELS(edges);
    const LoomDrawer drawer = {.draw = draw, .complete = complete, .in_parts = true};
    return loom_representation_start(state, node, input, outputs, 1, drawer, error) &&
           (self->spare = loom_alloc(node, edges_spare_floats(self->size) * sizeof(float), error));
}

LOOM_NODE(edge_image, EdgeImage, LOOM_REPRESENTATION_NODE,
          .about = "ON minus OFF events by pixel, from -1 to 1 whatever the sensor's thresholds.",
          .options = options, .start = start);
