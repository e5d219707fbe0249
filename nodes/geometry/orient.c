/* Mirrors and turns the picture, for a camera that is not mounted upright. */
#include "move.h"

typedef struct {
    Mover mover;
    int choice;
} Orient;

static const LoomOption flip_options[] = {
    LOOM_CHOICE(Orient, choice, "axis", "x", "x swaps left and right, and y top and bottom",
                .choices = "x|y|both"),
    {0},
};

static const LoomOption rotate_options[] = {
    LOOM_CHOICE(Orient, choice, "degrees", "90", "clockwise", .choices = "90|180|270|-90"),
    {0},
};

static bool orient(Orient *self, bool transposed, bool mirror_x, bool mirror_y, LoomStream *output)
{
    LoomSensor grid = transposed ? (LoomSensor){output->height, output->width}
                                 : (LoomSensor){output->width, output->height};
    Move move = {.transposed = transposed,
                 .x = axis_mirrored(mirror_x, grid.width),
                 .y = axis_mirrored(mirror_y, grid.height)};
    mover_start(&self->mover, move, grid, output);
    return true;
}

static bool start_flip(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                       LoomError *error)
{
    (void)node, (void)input, (void)error;
    enum {
        X,
        Y
    };
    Orient *self = state;
    return orient(self, false, self->choice != Y, self->choice != X, output);
}

static bool start_rotate(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                         LoomError *error)
{
    (void)node, (void)input, (void)error;
    Orient *self = state;
    int degrees = (const int[]){90, 180, 270, 270}[self->choice];
    return orient(self, degrees != 180, degrees != 270, degrees != 90, output);
}

static bool start_transpose(void *state, LoomNode *node, const LoomStream *input,
                            LoomStream *output, LoomError *error)
{
    (void)node, (void)input, (void)error;
    return orient(state, true, false, false, output);
}

LOOM_NODE(flip, Orient, MOVER_NODE, .about = "Mirrors events.", .options = flip_options,
          .start = start_flip, .process = mover_process);

LOOM_NODE(rotate, Orient, MOVER_NODE, .about = "Turns events by a multiple of 90 degrees.",
          .options = rotate_options, .start = start_rotate, .process = mover_process);

LOOM_NODE(transpose, Orient, MOVER_NODE, .about = "Swaps x and y.", .start = start_transpose,
          .process = mover_process);
