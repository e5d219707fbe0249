/* Mirrors a sample, or inverts its polarities, by chance. */
#include "augmenter.h"

typedef struct {
    Augmenter augmenter;
    double x, y, polarity;
} RandomFlip;

static const LoomOption options[] = {
    LOOM_NUMBER(RandomFlip, x, "x", "",
                "the probability of swapping left and right; 0.5 unless "
                "another is given",
                .min = 0, .max = 1),
    LOOM_NUMBER(RandomFlip, y, "y", "", "that of swapping top and bottom", .min = 0, .max = 1),
    LOOM_NUMBER(RandomFlip, polarity, "polarity", "", "that of swapping ON and OFF", .min = 0,
                .max = 1),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    RandomFlip *self = state;
    if (!loom_given(node, "x") && !loom_given(node, "y") && !loom_given(node, "polarity"))
        self->x = 0.5;
    self->augmenter.probability = 1;
    return (self->x + self->y > 0 ? augmenter_start_moving : augmenter_start)(self, node, inputs,
                                                                              outputs, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    RandomFlip *self = state;
    Augmenter *augmenter = &self->augmenter;
    if (!augmenter_begin(augmenter, node, &inputs->header))
        return augmenter_pass(augmenter, node, inputs, error);
    LoomSensor grid = augmenter->input_grid;
    Move move = {.x = axis_mirrored(augmenter_uniform(augmenter, 0) < self->x, grid.width),
                 .y = axis_mirrored(augmenter_uniform(augmenter, 1) < self->y, grid.height),
                 .inverts_polarity = augmenter_uniform(augmenter, 2) < self->polarity};
    return augmenter_send_moved(augmenter, node, inputs, &move, SAME_GRID, error);
}

LOOM_NODE(random_flip, RandomFlip, AUGMENTER_NODE,
          .about = "Augments: mirrors a sample, or swaps its polarities.", .options = options,
          .start = start, .process = process);
