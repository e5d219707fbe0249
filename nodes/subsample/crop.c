/* Keeps a rectangle of the sensor. */
#include "kernels/gates.h"

typedef struct {
    int64_t x, y, width, height;
    const GateKernels *kernels;
} Crop;

static const LoomOption options[] = {
    LOOM_INTEGER(Crop, x, "x", "0", "the left column", .min = 0, .max = LOOM_MAX_SIDE - 1),
    LOOM_INTEGER(Crop, y, "y", "0", "the top row", .min = 0, .max = LOOM_MAX_SIDE - 1),
    LOOM_INTEGER(Crop, width, "width", "", "in pixels; up to the right edge unless given", .min = 1,
                 .max = LOOM_MAX_SIDE),
    LOOM_INTEGER(Crop, height, "height", "", "in pixels; down to the bottom unless given", .min = 1,
                 .max = LOOM_MAX_SIDE),
    {0},
};

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    (void)node;
    Crop *self = state;
    self->kernels = PICK_KERNELS(gates);
    int64_t across = plan->grid.width - self->x, down = plan->grid.height - self->y;
    if (across < 1 || down < 1 || self->width > across || self->height > down)
        return loom_fail(error, "the rectangle reaches beyond the input's %dx%d pixels",
                         plan->grid.width, plan->grid.height);
    self->width = self->width ? self->width : across;
    self->height = self->height ? self->height : down;
    plan->grid = (LoomSensor){(int32_t)self->width, (int32_t)self->height};
    plan->to_input.shift_x = (float)self->x;
    plan->to_input.shift_y = (float)self->y;
    return true;
}

static void mark(void *state, const LoomEvents *events, bool *keep)
{
    const Crop *self = state;
    Region region = {(uint16_t)self->x, (uint16_t)self->y, (uint16_t)self->width,
                     (uint16_t)self->height};
    self->kernels->region(events, region, keep);
}

static void move(const void *state, LoomEvents *kept)
{
    const Crop *self = state;
    self->kernels->regrid(kept->x, kept->count, 1, 1, (uint32_t)self->x);
    self->kernels->regrid(kept->y, kept->count, 1, 1, (uint32_t)self->y);
}

LOOM_SUBSAMPLER(crop, Crop, .about = "Keeps a rectangle, whose top left pixel becomes (0, 0).",
                .options = options, .prepare = prepare, .mark = mark, .move = move);
