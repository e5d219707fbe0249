/* Cuts events into windows that end at triggers. */
#include "mark_cutter.h"

typedef struct {
    MarkCutter cutter;
    int at;
    int64_t channel;
    bool any_channel;
} TriggerWindows;

static const LoomOption options[] = {
    LOOM_CHOICE(TriggerWindows, at, "at", "rising",
                "which triggers end a window; a pulse counts as rising",
                .choices = "rising|falling|both|exposure_start|exposure_end"),
    LOOM_INTEGER(TriggerWindows, channel, "channel", "", "only this channel's; by default all",
                 .min = 0, .max = 65535),
    {0},
};

/* DV's numbers for the edges that a camera generates itself, and for its frames' exposure. */
enum {
    RISES = 1 << LOOM_RISING | 1 << LOOM_PULSE | 1 << 4,
    FALLS = 1 << LOOM_FALLING | 1 << 5,
    EXPOSURE_STARTS = 1 << 8,
    EXPOSURE_ENDS = 1 << 9,
};

static bool ends_window(const TriggerWindows *self, const LoomTrigger *trigger)
{
    static const unsigned kinds[] = {RISES, FALLS, RISES | FALLS, EXPOSURE_STARTS, EXPOSURE_ENDS};
    return (self->any_channel || trigger->channel == self->channel) &&
           (unsigned)trigger->kind < 32 && kinds[self->at] >> trigger->kind & 1;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    TriggerWindows *self = state;
    self->any_channel = !loom_given(node, "channel");
    self->cutter.marks = "triggers";
    self->cutter.advice = "; `at` and `channel` choose which count";
    return mark_cutter_start(&self->cutter, node, inputs, outputs, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    TriggerWindows *self = state;
    const LoomTrigger *triggers = inputs[1].data;
    for (int64_t i = 0; triggers && i < inputs[1].header.count; i++)
        if (ends_window(self, &triggers[i]) &&
            !mark_cutter_add(&self->cutter, triggers[i].t, inputs, NULL, error))
            return false;
    return mark_cutter_push(&self->cutter, node, inputs, error);
}

static const LoomPort inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a stream"},
    {.name = "triggers", .kinds = LOOM_TRIGGERS, .about = "from the same reader"},
    {0},
};

static const LoomPort outputs[] = {
    {.name = "events",
     .kinds = LOOM_EVENTS,
     .about = "a window up to each trigger, and one of the events after the last"},
    {0},
};

LOOM_NODE(trigger_windows, TriggerWindows, MARK_CUTTER_NODE,
          .about = "Cuts events into windows that end at triggers.", .inputs = inputs,
          .outputs = outputs, .options = options, .start = start, .process = process);
