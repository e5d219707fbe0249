#include "mark_cutter.h"

#include <stdlib.h>
#include <string.h>

#include "../common/sending.h"
#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"

enum {
    EVENTS_PORT,
    FRAMES_PORT,
    SLICE_US = 5000,
    /* How long a mark that seems to be on another clock waits for the events' to follow it. */
    PATIENCE_US = 1000000,
    MOST_FRAME_BYTES = 1 << 30,
};

static LoomEvents unsent(const MarkCutter *self)
{
    LoomEvents held = loom_events(&self->held);
    return self->held.data ? events_part(held, self->sent, held.count - self->sent) : held;
}

static size_t count_before(const LoomEvents *events, int64_t t)
{
    size_t low = 0;
    for (size_t high = events->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (events->t[middle] < t)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool send_frame(LoomNode *node, const LoomHeader *window, LoomMessage *frame,
                       LoomError *error)
{
    if (!frame->data && !loom_message_new(node, FRAMES_PORT, window, 0, frame, error))
        return false;
    frame->header.window = window->window;
    frame->header.flags = window->flags;
    return loom_send(node, FRAMES_PORT, frame, error);
}

/* Gives up the frame, which may be zeroed. */
static bool send_window(MarkCutter *self, LoomNode *node, int64_t t_end, LoomMessage frame,
                        LoomError *error)
{
    LoomEvents events = unsent(self);
    events.count = count_before(&events, t_end);
    self->sent += events.count;
    LoomHeader window = self->header;
    window.t_start = MIN(window.t_start, t_end - 1);
    window.t_end = t_end;
    window.flags |= events.count ? 0 : LOOM_SILENT;
    self->header.t_start = t_end;
    self->header.window++;
    self->header.flags = 0;
    bool sent = send_events(node, EVENTS_PORT, &window, &events, error) &&
                (!self->sends_frames || send_frame(node, &window, &frame, error));
    loom_message_drop(&frame);
    return sent;
}

static bool send_rest(MarkCutter *self, LoomNode *node, LoomError *error)
{
    LoomEvents rest = unsent(self);
    return !rest.count ||
           send_window(self, node, rest.t[rest.count - 1] + 1, (LoomMessage){0}, error);
}

/* Whether a mark far ahead is overtaken by the next, as when it is late for a reset of the clock.
 */
static bool is_overtaken(const MarkCutter *self, const Mark *mark)
{
    return mark + 1 < self->waiting.items + self->waiting.count && mark[1].t <= self->clock &&
           mark->t > MAX(mark->heard, self->clock) + PATIENCE_US;
}

/* A mark whose time is astray ends an empty window. */
static bool send_due(MarkCutter *self, LoomNode *node, bool all, LoomError *error)
{
    while (self->next_mark < self->waiting.count && (self->running || all)) {
        const Mark *mark = &self->waiting.items[self->next_mark];
        bool fallen = mark->t < self->last_mark - WINDOWER_STEP_US;
        bool overtaken = is_overtaken(self, mark);
        bool due = fallen ? self->clock > mark->heard + PATIENCE_US : mark->t <= self->clock;
        if (!due && !overtaken && !all)
            break;
        int64_t t = overtaken ? self->header.t_start : MAX(mark->t, self->last_mark);
        self->last_mark = overtaken ? self->last_mark : t;
        self->frame_bytes -= mark->frame.bytes;
        self->next_mark++;
        if (!send_window(self, node, t, mark->frame, error))
            return false;
    }
    return true;
}

static bool hold(MarkCutter *self, const LoomEvents *more, LoomError *error)
{
    LoomEvents kept = unsent(self);
    if (!check_window_size(kept.count + more->count, error))
        return loom_fail_in(error, "the %s are too far apart", self->marks);
    if (self->sent) {
        if (!room_resize(&self->spare, 0, kept.count, error))
            return false;
        events_copy(loom_events(&self->spare), 0, &kept, 0, kept.count);
        LoomMessage emptied = self->held;
        self->held = self->spare;
        self->spare = emptied;
        self->sent = 0;
    }
    if (!room_resize(&self->held, kept.count, kept.count + more->count, error))
        return false;
    events_copy(loom_events(&self->held), kept.count, more, 0, more->count);
    return true;
}

static bool start_clock(MarkCutter *self, LoomNode *node, const LoomHeader *slice, LoomError *error)
{
    if (!send_rest(self, node, error))
        return false;
    int64_t window = self->header.window;
    self->header = *slice;
    self->header.window = window;
    self->header.windows = 1;
    self->header.flags = LOOM_RESET;
    self->running = true;
    self->last_mark = -EVENT_MAX_TIME;
    for (size_t i = self->next_mark; i < self->waiting.count; i++)
        self->waiting.items[i].heard = slice->t_start;
    return true;
}

static bool take_slice(void *state, LoomNode *node, const LoomMessage *slice, LoomError *error)
{
    MarkCutter *self = state;
    bool afresh = !self->running || slice->header.t_start < self->clock;
    if (afresh && !start_clock(self, node, &slice->header, error))
        return false;
    self->clock = slice->header.t_end;
    self->header.stamp_us = slice->header.stamp_us;
    LoomEvents events = loom_events(slice);
    return (!slice->data || hold(self, &events, error)) && send_due(self, node, false, error);
}

bool mark_cutter_start(MarkCutter *self, LoomNode *node, const LoomStream *inputs,
                       LoomStream *outputs, LoomError *error)
{
    if (inputs->window_us)
        return loom_fail(error, "its events are cut into windows already");
    if (!inputs[1].channels)
        return loom_fail(error, "the recording has no %s", self->marks);
    self->slices.rule.window_us = SLICE_US;
    self->header = (LoomHeader){.windows = 1, .to_sensor = {1, 1, 0, 0}, .flags = LOOM_RESET};
    self->last_mark = self->clock = -EVENT_MAX_TIME;
    if (self->sends_frames)
        outputs[FRAMES_PORT] = inputs[FRAMES_PORT];
    for (int port = 0; port <= self->sends_frames; port++)
        outputs[port].window_us = WINDOWS_BY_COUNT;
    return loom_cutter_start(&self->slices, node, inputs, outputs, 0, take_slice, error);
}

bool mark_cutter_add(MarkCutter *self, int64_t t, const LoomMessage *events,
                     const LoomMessage *frame, LoomError *error)
{
    if (self->next_mark > self->waiting.count / 2) {
        self->waiting.count -= self->next_mark;
        memmove(self->waiting.items, self->waiting.items + self->next_mark,
                self->waiting.count * sizeof(Mark));
        self->next_mark = 0;
    }
    self->any_mark = true;
    self->frame_bytes += frame ? frame->bytes : 0;
    if (self->frame_bytes > MOST_FRAME_BYTES)
        return loom_fail(error, "more than the limit of %d MiB of frames wait for their events",
                         MOST_FRAME_BYTES >> 20);
    if (!LIST_RESERVE(&self->waiting, 1, error))
        return false;
    Mark mark = {.t = MAX(-EVENT_MAX_TIME, MIN(t, EVENT_MAX_TIME)),
                 .heard = MAX(self->clock, MIN(events->header.t_end, EVENT_MAX_TIME))};
    if (frame)
        mark.frame = loom_message_keep(frame);
    self->waiting.items[self->waiting.count++] = mark;
    return true;
}

bool mark_cutter_push(MarkCutter *self, LoomNode *node, const LoomMessage *events, LoomError *error)
{
    return loom_cutter_process(self, node, events, error) && send_due(self, node, false, error);
}

bool mark_cutter_finish(void *state, LoomNode *node, LoomError *error)
{
    MarkCutter *self = state;
    if (!self->any_mark)
        return loom_fail(error, "no %s came%s", self->marks, self->advice ? self->advice : "");
    return loom_cutter_finish(self, node, error) && send_due(self, node, true, error) &&
           send_rest(self, node, error);
}

void mark_cutter_stop(void *state)
{
    MarkCutter *self = state;
    loom_cutter_stop(self);
    for (size_t i = self->next_mark; i < self->waiting.count; i++)
        loom_message_drop(&self->waiting.items[i].frame);
    free(self->waiting.items);
    free(self->held.data);
    free(self->spare.data);
}
