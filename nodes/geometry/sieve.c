#include "sieve.h"

#include "base/numbers.h"
#include "data/message.h"

const LoomPort moving_inputs[] = {{"events", LOOM_EVENTS, .about = "any events"}, {0}};
const LoomPort moving_outputs[] = {
    {"events", LOOM_EVENTS, .about = "in their new places; boxes found there map back"}, {0}};

Sieve sieve_for(const LoomStream *output)
{
    return (Sieve){.axes = PICK_KERNELS(axes),
                   .select = PICK_KERNELS(select),
                   .grid = {output->width, output->height},
                   .windowed = output->window_us != 0};
}

void sieve_keep_inside(const Sieve *self, Block *block)
{
    block->events.x = block->x;
    block->events.y = block->y;
    self->axes->inside(&block->events, self->grid, block->keep);
}

bool sieve_events(const Sieve *self, LoomNode *node, const LoomMessage *input, BlockMarker *mark,
                  const void *context, LoomMessage *output, LoomError *error)
{
    const LoomEvents from = loom_events(input);
    if (!from.count) {
        *output = loom_message_keep(input);
        return true;
    }
    if (!loom_message_new(node, 0, &input->header, input->header.count, output, error))
        return false;
    const LoomEvents to = loom_events(output);
    size_t kept = 0;
    Block block;
    for (block.first = 0; block.first < from.count; block.first += BLOCK_EVENTS) {
        block.events = events_part(from, block.first, MIN(from.count - block.first, BLOCK_EVENTS));
        mark(context, &block);
        LoomEvents room = events_part(to, kept, to.count - kept);
        kept += self->select->compact(&block.events, (const uint8_t *)block.keep, &room);
    }
    output->header.count = (int64_t)kept;
    if (self->windowed && !kept)
        output->header.flags |= LOOM_SILENT;
    return true;
}
