/* Drops single events, or all of a pixel's, by chance. */
#include "augmenter.h"
#include "kernels/draws.h"

static const LoomOption event_options[] = {
    RATIO_OPTIONS("0.1", "the fraction of the events to drop"), PROBABILITY_OPTION("1"), {0}};

static const LoomOption pixel_options[] = {
    RATIO_OPTIONS("0.1", "the fraction of the pixels to drop"), PROBABILITY_OPTION("1"), {0}};

/* What 32 random bits must reach to keep an event. */
static uint64_t threshold_of(const Augmenter *self)
{
    return (uint64_t)(augmenter_ratio(self) * 0x1p32);
}

static void mark_events(const void *state, Block *block)
{
    const Augmenter *self = state;
    PICK_KERNELS(draws)->by_event(augmenter_items_key(self), self->events_before + block->first,
                                  block->events.count, threshold_of(self), block->keep);
}

static void mark_pixels(const void *state, Block *block)
{
    const Augmenter *self = state;
    PICK_KERNELS(draws)->by_pixel(augmenter_items_key(self), &block->events, threshold_of(self),
                                  block->keep);
}

static bool drop_events(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    return augmenter_begin(state, node, &inputs->header)
               ? augmenter_send_marked(state, node, inputs, mark_events, error)
               : augmenter_pass(state, node, inputs, error);
}

static bool drop_pixels(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    return augmenter_begin(state, node, &inputs->header)
               ? augmenter_send_marked(state, node, inputs, mark_pixels, error)
               : augmenter_pass(state, node, inputs, error);
}

LOOM_NODE(drop_events, Augmenter, AUGMENTER_NODE,
          .about = "Augments: drops random events, and others in each epoch.",
          .options = event_options, .start = augmenter_start, .process = drop_events);

LOOM_NODE(drop_pixels, Augmenter, AUGMENTER_NODE,
          .about = "Augments: drops all the events of random pixels.", .options = pixel_options,
          .start = augmenter_start, .process = drop_pixels);
