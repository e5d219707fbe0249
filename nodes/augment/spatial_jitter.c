/* Moves each event by a normal number of pixels. */
#include "augmenter.h"
#include "normal.h"

typedef struct {
    Augmenter augmenter;
    double sigma, sigma_y;
    Normal across, down;
} SpatialJitter;

static const LoomOption options[] = {
    LOOM_NUMBER(SpatialJitter, sigma, "sigma", "1", "the standard deviation, in pixels", .min = 0,
                .max = 1000),
    LOOM_NUMBER(SpatialJitter, sigma_y, "sigma_y", "", "another one for y", .min = 0, .max = 1000),
    PROBABILITY_OPTION("1"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    SpatialJitter *self = state;
    normal_init(&self->across, self->sigma);
    normal_init(&self->down, loom_given(node, "sigma_y") ? self->sigma_y : self->sigma);
    return augmenter_start(self, node, inputs, outputs, error);
}

static void jitter(const void *state, Block *block)
{
    const SpatialJitter *self = state;
    const LoomEvents events = block->events;
    const uint64_t first = self->augmenter.events_before + block->first;
    for (size_t i = 0; i < events.count; i++) {
        uint64_t bits = loom_random(augmenter_items_key(&self->augmenter), first + i);
        block->x[i] = (uint16_t)(events.x[i] + normal_draw(&self->across, bits));
        block->y[i] = (uint16_t)(events.y[i] + normal_draw(&self->down, bits >> 32));
    }
    sieve_keep_inside(&self->augmenter.sieve, block);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    return augmenter_begin(state, node, &inputs->header)
               ? augmenter_send_marked(state, node, inputs, jitter, error)
               : augmenter_pass(state, node, inputs, error);
}

LOOM_NODE(spatial_jitter, SpatialJitter, AUGMENTER_NODE,
          .about = "Augments: moves each event a little, and drops those that leave the sensor.",
          .options = options, .start = start, .process = process);
