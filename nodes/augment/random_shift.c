/* Shifts a sample by a random number of pixels. What leaves the grid is dropped. */
#include "augmenter.h"

typedef struct {
    Augmenter augmenter;
    int64_t x, y;
} RandomShift;

static const LoomOption options[] = {
    LOOM_INTEGER(RandomShift, x, "x", NULL, "the most pixels to the left or right", .min = 0,
                 .max = LOOM_MAX_SIDE),
    LOOM_INTEGER(RandomShift, y, "y", "", "the most up or down; by default the same", .min = 0,
                 .max = LOOM_MAX_SIDE),
    PROBABILITY_OPTION("1"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    RandomShift *self = state;
    if (!loom_given(node, "y"))
        self->y = self->x;
    return augmenter_start_moving(self, node, inputs, outputs, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    RandomShift *self = state;
    Augmenter *augmenter = &self->augmenter;
    if (!augmenter_begin(augmenter, node, &inputs->header))
        return augmenter_pass(augmenter, node, inputs, error);
    Move move = {.x.shift = (int)(augmenter_up_to(augmenter, 0, 2 * self->x) - self->x),
                 .y.shift = (int)(augmenter_up_to(augmenter, 1, 2 * self->y) - self->y),
                 .loses_events = true};
    return augmenter_send_moved(augmenter, node, inputs, &move, SAME_GRID, error);
}

LOOM_NODE(random_shift, RandomShift, AUGMENTER_NODE,
          .about = "Augments: shifts a sample, and drops what leaves the sensor.",
          .options = options, .start = start, .process = process);
