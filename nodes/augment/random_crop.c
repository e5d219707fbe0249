/*
 * Keeps a random rectangle of a sample. To the nodes behind it, the scene has moved under a central
 * crop, so that all samples of a batch share one mapping to the sensor.
 */
#include "augmenter.h"

typedef struct {
    Augmenter augmenter;
    LoomSensor size;
} RandomCrop;

static const LoomOption options[] = {
    LOOM_SIZE(RandomCrop, size, "size", NULL, "the rectangle's width and height"),
    LOOM_NUMBER(Augmenter, probability, "p", "1",
                "the probability of a random place; else, and in validation, it is the centre",
                .min = 0, .max = 1),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    RandomCrop *self = state;
    if (self->size.width > inputs->width || self->size.height > inputs->height)
        return loom_fail(error, "size is larger than the input's %dx%d pixels", inputs->width,
                         inputs->height);
    outputs->width = self->size.width;
    outputs->height = self->size.height;
    return augmenter_start_moving(self, node, inputs, outputs, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    RandomCrop *self = state;
    Augmenter *augmenter = &self->augmenter;
    int spare_x = augmenter->input_grid.width - self->size.width;
    int spare_y = augmenter->input_grid.height - self->size.height;
    Move move = {.x.shift = -(spare_x / 2), .y.shift = -(spare_y / 2), .loses_events = true};
    LoomMapping central = move_undone(&move);
    if (augmenter_begin(augmenter, node, &inputs->header)) {
        move.x.shift = -(int)augmenter_up_to(augmenter, 0, spare_x);
        move.y.shift = -(int)augmenter_up_to(augmenter, 1, spare_y);
    }
    return augmenter_send_moved(augmenter, node, inputs, &move, central, error);
}

LOOM_NODE(random_crop, RandomCrop, AUGMENTER_NODE,
          .about = "Augments: keeps a random rectangle, whose top left pixel becomes (0, 0).",
          .options = options, .start = start, .process = process);
