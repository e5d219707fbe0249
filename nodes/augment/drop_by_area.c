/* Drops the events of a random rectangle, and the boxes that lie wholly inside it. */
#include "../subsample/kernels/gates.h"
#include "augmenter.h"

typedef struct {
    Augmenter augmenter;
    Region area;
} DropByArea;

static const LoomOption options[] = {
    RATIO_OPTIONS("0.2", "the rectangle's sides, as a fraction of the sensor's"),
    PROBABILITY_OPTION("1"),
    {0},
};

static void mark(const void *state, Block *block)
{
    const DropByArea *self = state;
    uint8_t inside[BLOCK_EVENTS];
    PICK_KERNELS(gates)->region(&block->events, self->area, (bool *)inside);
    self->augmenter.sieve.axes->invert(inside, block->events.count, (uint8_t *)block->keep);
}

static bool is_still_seen(const void *context, LoomBox *box)
{
    const Region *area = context;
    return box->x < (float)area->x || box->x + box->w > (float)(area->x + area->width) ||
           box->y < (float)area->y || box->y + box->h > (float)(area->y + area->height);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    DropByArea *self = state;
    Augmenter *augmenter = &self->augmenter;
    if (!augmenter_begin(augmenter, node, &inputs->header))
        return augmenter_pass(augmenter, node, inputs, error);
    LoomSensor grid = augmenter->input_grid;
    double ratio = augmenter_ratio(augmenter);
    int width = (int)(grid.width * ratio), height = (int)(grid.height * ratio);
    self->area = (Region){.x = (uint16_t)augmenter_up_to(augmenter, 0, grid.width - width),
                          .y = (uint16_t)augmenter_up_to(augmenter, 1, grid.height - height),
                          .width = (uint16_t)width,
                          .height = (uint16_t)height};
    LoomMessage events;
    return sieve_events(&augmenter->sieve, node, inputs, mark, self, &events, error) &&
           loom_send(node, EVENTS, &events, error) &&
           augmenter_send_labels(augmenter, node, inputs, is_still_seen, &self->area,
                                 inputs->header.to_sensor, error);
}

LOOM_NODE(drop_by_area, DropByArea, AUGMENTER_NODE,
          .about = "Augments: drops the events of a random rectangle.", .options = options,
          .start = augmenter_start, .process = process);
