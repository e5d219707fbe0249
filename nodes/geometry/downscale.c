/* Moves events to a coarser grid. None is dropped. */
#include "move.h"

typedef struct {
    Mover mover;
    int64_t factor;
    LoomSensor size;
} Downscale;

static const LoomOption options[] = {
    LOOM_INTEGER(Downscale, factor, "factor", "2", "what x and y are divided by", .min = 1,
                 .max = LOOM_MAX_SIDE),
    LOOM_SIZE(Downscale, size, "size", "", "the new width and height, instead of a factor"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    Downscale *self = state;
    if (!self->size.width) {
        mover_start_dividing(&self->mover, (int)self->factor, output);
        return true;
    }
    if (loom_given(node, "factor"))
        return loom_fail(error, "give factor or size, not both");
    if (self->size.width > input->width || self->size.height > input->height)
        return loom_fail(error, "size is larger than the input's %dx%d pixels", input->width,
                         input->height);
    mover_start_resizing(&self->mover, self->size, output);
    return true;
}

LOOM_NODE(downscale, Downscale, MOVER_NODE,
          .about = "Moves events to a coarser grid, and keeps them all.", .options = options,
          .start = start, .process = mover_process);
