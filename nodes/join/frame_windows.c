/* Cuts events into windows that end at the frames' times. */
#include "mark_cutter.h"

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    MarkCutter *self = state;
    self->marks = "frames";
    self->sends_frames = true;
    return mark_cutter_start(self, node, inputs, outputs, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const LoomMessage *frame = &inputs[1];
    const LoomHeader *header = &frame->header;
    if (header->count > 1)
        return loom_fail(error, "frames must come one to a message, each with its time");
    if (frame->data && header->count &&
        !mark_cutter_add(state, header->t_start + header->stamp_us, inputs, frame, error))
        return false;
    return mark_cutter_push(state, node, inputs, error);
}

static const LoomPort inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a stream"},
    {.name = "frames", .kinds = LOOM_FRAME, .about = "from the same reader"},
    {0},
};

static const LoomPort outputs[] = {
    {.name = "events",
     .kinds = LOOM_EVENTS,
     .about = "a window up to each frame's time, and one of the events after the last"},
    {.name = "frames", .kinds = LOOM_FRAME, .about = "the one that ends each window, if any"},
    {0},
};

LOOM_NODE(frame_windows, MarkCutter, MARK_CUTTER_NODE,
          .about = "Cuts events into windows that end at the frames' times.", .inputs = inputs,
          .outputs = outputs, .start = start, .process = process);
