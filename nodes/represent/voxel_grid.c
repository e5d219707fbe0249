/* Each event shared between its two nearest time bins. */
#include <string.h>

#include "base/numbers.h"
#include "representation.h"

enum {
    AHEAD = 16 /* events between a prefetch and its use */
};

typedef struct {
    Representation base;
    int64_t bins;
} VoxelGrid;

static const LoomOption options[] = {
    REPRESENTATION_OPTIONS,
    LOOM_INTEGER(VoxelGrid, bins, "bins", "9",
                 "time bins, from the window's first event to its last", .min = 2, .max = 256,
                 .recorded = true),
    {0},
};

static void draw(void *state, const LoomEvents *input, const LoomMessage *tensor)
{
    const VoxelGrid *self = state;
    const LoomEvents events = *input;
    float *grid = memset(tensor->data, 0, tensor->bytes);
    if (!events.count)
        return;
    const int64_t bins = self->bins, first = events.t[0];
    const double rate = (double)(bins - 1) / (double)MAX(events.t[events.count - 1] - first, 1);
    for (size_t i = 0; i < events.count; i++) {
        double position = (double)(events.t[i] - first) * rate;
        int64_t early = MIN((int64_t)position, bins - 2);
        float late = MIN((float)(position - (double)early), 1);
        size_t later = MIN(i + AHEAD, events.count - 1);
        __builtin_prefetch(grid + pixel_cell(&self->base, events.x[later], events.y[later]) +
                           events.p[later] * bins + early);
        float *cell =
            grid + pixel_cell(&self->base, events.x[i], events.y[i]) + events.p[i] * bins + early;
        cell[0] += 1 - late;
        cell[1] += late;
    }
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    VoxelGrid *self = state;
    return representation_start(&self->base, node, input, outputs, 2 * self->bins, draw, error);
}

LOOM_NODE(voxel_grid, VoxelGrid, REPRESENTATION_NODE,
          .about = "Shares each event between its two nearest time bins: OFF's bins, then ON's.",
          .options = options, .start = start, .stop = representation_stop);
