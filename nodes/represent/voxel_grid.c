/* Each event shared between its two nearest time bins. */
#include <evloom/representation.h>

#include "kernels/draw.h"

typedef struct {
    LoomRepresentation base;
    int64_t bins;
} VoxelGrid;

static const LoomOption options[] = {
    LOOM_REPRESENTATION_OPTIONS,
    LOOM_INTEGER(VoxelGrid, bins, "bins", "9",
                 "time bins, from the window's first event to its last", .min = 2, .max = 256,
                 .recorded = true),
    {0},
};

static void draw(void *state, const LoomEvents *events, const LoomMessage *tensor)
{
    const LoomRepresentation *self = state;
    PICK_KERNELS(draw)->voxels(self->layout, events, tensor->data);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    VoxelGrid *self = state;
    return loom_representation_start(&self->base, node, input, outputs, 2 * self->bins,
                                     (LoomDrawer){.draw = draw}, error);
}

LOOM_NODE(voxel_grid, VoxelGrid, LOOM_REPRESENTATION_NODE,
          .about = "Shares each event between its two nearest time bins: OFF's bins, then ON's.",
          .options = options, .start = start);
