#include "in_time.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"
#include "data/time_sort.h"
#include "data/windower.h"

bool in_time_start(InTime *self, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                   SpanChange *change, LoomError *error)
{
    self->change = change;
    self->window_us = inputs->window_us;
    if (!inputs->window_us && (loom_is_live(node) || inputs[LABELS].kind))
        return loom_fail(error, "it would wait for the stream's end; put a window node first");
    return augmenter_start(self, node, inputs, outputs, error);
}

static bool send_changed(InTime *self, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const Augmenter *augmenter = &self->augmenter;
    const uint32_t alone = LOOM_RESET | LOOM_SAMPLE_END;
    TimeSpan span = {
        .inputs = inputs,
        .events = loom_events(inputs),
        .whole =
            !self->window_us || (self->window_us < 0 && (inputs->header.flags & alone) == alone),
        .key = loom_random(augmenter->key + 1, self->window_us ? augmenter->events_before : 0)};
    span_of(&span.events, &span.first, &span.last);
    span.last--;
    LoomMessage output;
    return self->change(self, node, &span, &output, error) &&
           augmenter_send(augmenter, node, &output, inputs, error);
}

static bool send_held(InTime *self, LoomNode *node, LoomError *error)
{
    const LoomMessage inputs[] = {self->held, {.data = NULL}};
    self->held.header.count = 0;
    return !inputs->header.count || send_changed(self, node, inputs, error);
}

static bool hold(InTime *self, const LoomMessage *input, LoomError *error)
{
    LoomHeader header = self->held.header.count ? self->held.header : input->header;
    LoomEvents events = loom_events(input);
    size_t before = (size_t)self->held.header.count;
    if (before + events.count > LOOM_MAX_WINDOW_EVENTS)
        return loom_fail(error,
                         "it holds a whole recording, and this one has over %d events; "
                         "put a window node first",
                         LOOM_MAX_WINDOW_EVENTS);
    if (!room_resize(&self->held, before, before + events.count, error))
        return false;
    events_copy(loom_events(&self->held), before, &events, 0, events.count);
    header.count = self->held.header.count;
    header.t_end = MAX(header.t_end, input->header.t_end);
    header.flags |= input->header.flags;
    self->held.header = header;
    return true;
}

bool in_time_process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    InTime *self = state;
    const LoomHeader *header = &inputs->header;
    if (header->sample != self->held.header.sample && !send_held(self, node, error))
        return false;
    bool chosen = augmenter_begin(&self->augmenter, node, header);
    if (!chosen || !(header->count || self->held.header.count))
        return augmenter_pass(&self->augmenter, node, inputs, error);
    if (self->window_us)
        return send_changed(self, node, inputs, error);
    return hold(self, inputs, error) && (self->augmenter.begun || send_held(self, node, error));
}

bool in_time_finish(void *state, LoomNode *node, LoomError *error)
{
    return send_held(state, node, error);
}

void in_time_stop(void *state)
{
    InTime *self = state;
    free(self->held.data);
    free(self->unsorted.data);
    free(self->sorting.data);
}

bool in_time_sorted(InTime *self, LoomNode *node, const TimeSpan *span, const LoomEvents *events,
                    int64_t low, int64_t high, LoomMessage *output, LoomError *error)
{
    if (!loom_message_new(node, EVENTS, &span->inputs->header, (int64_t)events->count, output,
                          error))
        return false;
    LoomEvents sorted = loom_events(output);
    if (events_sort(events, low, high, &sorted, &self->sorting, error))
        return true;
    loom_message_drop(output);
    return false;
}
