#include "time_join.h"

#include <evloom/live.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"
#include "data/time_sort.h"
#include "data/windower.h"

enum {
    CLOCK_AUTO,
    CLOCK_SHARED,
    CLOCK_OWN,
};

enum {
    /* Streams that begin further apart may not share a clock. */
    SAME_CLOCK_US = 1000000,
    /* How often a silent live camera tells its time. */
    TICK_US = 5000,
    WAIT_TURNS = 10,
};

const LoomPort time_join_inputs[] = {
    {"a", LOOM_EVENTS, .about = "one camera's events"},
    {"b", LOOM_EVENTS, .about = "another's"},
    {"c", LOOM_EVENTS, .about = "a third's", .optional = true},
    {"d", LOOM_EVENTS, .about = "a fourth's", .optional = true},
    {0},
};

static int64_t within_reach(int64_t t)
{
    return MAX(-EVENT_MAX_TIME, MIN(t, EVENT_MAX_TIME));
}

void time_join_start(TimeJoin *self, LoomNode *node, const LoomStream *inputs)
{
    for (int port = 0; port < TIME_JOIN_INPUTS; port++) {
        TimeInput *input = &self->inputs[port];
        input->to_sensor = (LoomMapping){.scale_x = 1, .scale_y = 1};
        input->is_cut = inputs[port].window_us != 0;
        input->ended = !inputs[port].kind;
        input->watermark = INT64_MIN;
    }
    self->first_port = -1;
    self->origin = INT64_MAX;
    self->now = INT64_MIN;
    self->header = (LoomHeader){.windows = 1, .flags = LOOM_RESET};
    if (loom_is_live(node))
        loom_set_deadline(node, TICK_US, 0);
}

/* ---- Taking one input's message ---- */

static void match_clock(TimeJoin *self, LoomNode *node, int port, int64_t first_t, int32_t stamp_us)
{
    TimeInput *input = &self->inputs[port];
    bool live = loom_is_live(node);
    double arrival = live ? loom_time_of_stamp(node, stamp_us) : 0;
    if (self->first_port < 0) {
        self->first_port = port;
        self->first_t = first_t;
        self->first_arrival = arrival;
    }
    int64_t lead = first_t - self->first_t - llrint(1e6 * (arrival - self->first_arrival));
    bool apart = self->clock == CLOCK_AUTO && llabs(lead) > SAME_CLOCK_US;
    const char *name = time_join_inputs[port].name,
               *first = time_join_inputs[self->first_port].name;
    if (apart && live)
        loom_note(node, "the clocks of %s and %s are %.6g s apart, so they are matched by arrival",
                  first, name, 1e-6 * fabs((double)lead));
    else if (apart)
        loom_warn(node,
                  "%s begins %.6g s %s %s; give clock=own to begin them together, or clock=shared "
                  "if that is right",
                  name, 1e-6 * fabs((double)lead), lead > 0 ? "after" : "before", first);
    input->offset = self->clock == CLOCK_OWN || (apart && live) ? -lead : 0;
    input->heard = true;
    input->watermark = input->latest = within_reach(first_t + input->offset);
    self->origin = MIN(self->origin, input->latest);
}

static bool append(TimeInput *input, const LoomEvents *events, LoomError *error)
{
    LoomEvents held = loom_events(&input->room);
    size_t kept = held.count - input->sent;
    if (kept) {
        memmove(held.t, held.t + input->sent, kept * sizeof *held.t);
        memmove(held.x, held.x + input->sent, kept * sizeof *held.x);
        memmove(held.y, held.y + input->sent, kept * sizeof *held.y);
        memmove(held.p, held.p + input->sent, kept);
    }
    input->checked -= input->sent;
    input->sent = 0;
    if (!room_resize(&input->room, kept, kept + events->count, error))
        return false;
    held = loom_events(&input->room);
    events_copy(held, kept, events, 0, events->count);
    for (size_t i = kept; input->x_shift && i < held.count; i++)
        held.x[i] += input->x_shift;
    for (size_t i = kept; input->p_shift && i < held.count; i++)
        held.p[i] += input->p_shift;
    return true;
}

/* The merged time of an event that leaps, as the `count` - 1 times after it bear out. */
static int64_t judge_leap(TimeJoin *self, LoomNode *node, int port, const int64_t *t, size_t count)
{
    TimeInput *input = &self->inputs[port];
    int64_t before = input->latest - input->offset, own = within_reach(*t);
    if (time_is_stray(t, count, before)) {
        self->strays++;
        return input->latest;
    }
    if (own < before) {
        loom_warn(node,
                  "the clock of %s steps back from %" PRId64 " to %" PRId64
                  " us; its later events are shifted to follow on",
                  time_join_inputs[port].name, before, own);
        input->offset = input->latest - own;
    }
    return within_reach(own + input->offset);
}

/* Puts times in order on the merged clock. A leap among the last `fresh` may wait for witnesses. */
static void check_times(TimeJoin *self, LoomNode *node, int port, size_t fresh)
{
    TimeInput *input = &self->inputs[port];
    LoomEvents held = loom_events(&input->room);
    int64_t latest = input->latest;
    size_t i = input->checked;
    /* Most times need nothing done. */
    for (bool plain = !input->offset; plain && i < held.count &&
                                      (uint64_t)held.t[i] - (uint64_t)latest <= WINDOWER_STEP_US &&
                                      held.t[i] <= EVENT_MAX_TIME;)
        latest = held.t[i++];
    for (; i < held.count; i++) {
        int64_t t = within_reach(held.t[i]) + input->offset;
        if (llabs(t - latest) > WINDOWER_STEP_US) {
            size_t left = held.count - i;
            if (left <= MIN(fresh, WINDOWER_WITNESSES))
                break;
            input->latest = latest;
            t = judge_leap(self, node, port, held.t + i, MIN(left, WINDOWER_WITNESSES + 1));
        }
        held.t[i] = latest = MAX(t, latest);
    }
    input->checked = i;
    input->latest = latest;
    if (input->heard)
        input->watermark = MAX(input->watermark, latest);
}

/* The others have gone on without these. Only a live stream leaves any out. */
static void catch_up(TimeJoin *self, LoomNode *node, TimeInput *input)
{
    int64_t *t = loom_events(&input->room).t;
    for (size_t i = input->sent; i < input->checked && t[i] < self->now; i++) {
        self->late++;
        if (loom_is_live(node) && self->now - t[i] > WINDOWER_STEP_US) {
            input->sent++;
            loom_dropped(node, 1);
        }
        t[i] = self->now;
    }
}

static bool take(TimeJoin *self, LoomNode *node, int port, const LoomMessage *message,
                 LoomError *error)
{
    TimeInput *input = &self->inputs[port];
    const LoomHeader *header = &message->header;
    LoomEvents events = loom_events(message);
    int64_t t_start = within_reach(header->t_start);
    input->ended = !header->windows;
    /* An empty span is a live camera's tick, or else the time of a frame, which promises nothing.
     */
    bool spans = header->t_start < header->t_end;
    if (!input->heard && (events.count || spans))
        match_clock(self, node, port,
                    events.count ? MIN(t_start, within_reach(*events.t)) : t_start,
                    header->stamp_us);
    if (events.count && !append(input, &events, error))
        return false;
    check_times(self, node, port, events.count);
    catch_up(self, node, input);
    if (input->ended || !input->heard)
        return true;
    input->to_sensor = header->to_sensor;
    self->header.stamp_us = header->stamp_us;
    bool tells_time = input->is_cut || (!events.count && (spans || loom_is_live(node)));
    int64_t reached = (input->is_cut ? within_reach(header->t_end) - 1 : t_start) + input->offset;
    if (tells_time && input->checked == loom_events(&input->room).count)
        input->watermark = MAX(input->watermark, within_reach(reached));
    return true;
}

/* ---- Choosing the input ---- */

static unsigned absent_ports(const TimeJoin *self)
{
    unsigned ports = 0;
    for (int port = 0; port < TIME_JOIN_INPUTS; port++)
        ports |= (unsigned)(self->inputs[port].absent && !self->inputs[port].ended) << port;
    return ports;
}

/* -1 if all have ended or are absent. */
static int furthest_behind(const TimeJoin *self)
{
    int found = -1;
    for (int port = 0; port < TIME_JOIN_INPUTS; port++)
        if (!self->inputs[port].ended && !self->inputs[port].absent &&
            (found < 0 || self->inputs[port].watermark < self->inputs[found].watermark))
            found = port;
    return found;
}

/*
 * A live input may send neither events nor ticks: before its first event, in the middle of a
 * packet, or behind windows by count. The wait for it is taken in short turns, so that time in
 * which its nodes had no core does not count against it.
 */
static bool choose_port(TimeJoin *self, LoomNode *node, int *port, LoomError *error)
{
    int behind = *port = furthest_behind(self);
    if (!loom_is_live(node))
        return true;
    unsigned absent = absent_ports(self), ports = absent | (behind < 0 ? 0 : 1U << behind);
    double wait = 1e-6 * (double)self->wait_us, turn = wait / WAIT_TURNS, since = loom_now();
    if (!loom_await_inputs(node, &ports, behind < 0 ? INFINITY : turn, error))
        return false;
    if (behind >= 0) {
        TimeInput *input = &self->inputs[behind];
        input->waited += fmin(loom_now() - since, turn);
        input->absent = input->waited >= wait && !(ports >> behind & 1);
    }
    *port = ports ? __builtin_ctz(ports & absent ? ports & absent : ports) : -1;
    return true;
}

static bool take_next(TimeJoin *self, LoomNode *node, int port, LoomError *error)
{
    TimeInput *input = &self->inputs[port];
    int64_t before = input->watermark;
    LoomMessage message;
    bool taken =
        loom_receive(node, port, &message, error) && take(self, node, port, &message, error);
    loom_message_drop(&message);
    if (input->watermark > before) {
        input->absent = false;
        input->waited = 0;
    }
    return taken;
}

/* ---- Merging ---- */

/* How many of its events, from the first that is not sent, are at or before `t`. */
static size_t count_until(const TimeInput *input, int64_t t)
{
    const int64_t *times = loom_events(&input->room).t;
    size_t low = input->sent, high = input->checked;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (times[middle] <= t)
            low = middle + 1;
        else
            high = middle;
    }
    return low - input->sent;
}

/* Each input is merged with those before it, by turns in `to` and the spare room, and last in `to`.
 */
static bool interleave(TimeJoin *self, const size_t *counts, LoomEvents to, LoomError *error)
{
    int left = 0;
    for (int port = 0; port < TIME_JOIN_INPUTS; port++)
        left += counts[port] > 0;
    if (left > 2 && !room_resize(&self->spare, 0, to.count, error))
        return false;
    LoomEvents runs[2] = {{0}};
    for (int port = 0; port < TIME_JOIN_INPUTS; port++) {
        if (!counts[port])
            continue;
        TimeInput *input = &self->inputs[port];
        runs[1] = events_part(loom_events(&input->room), input->sent, counts[port]);
        input->sent += counts[port];
        if (--left && !runs[0].count) {
            runs[0] = runs[1];
            continue;
        }
        LoomEvents both = left % 2 ? loom_events(&self->spare) : to;
        events_merge(runs, both);
        runs[0] = events_part(both, 0, runs[0].count + runs[1].count);
    }
    return true;
}

static bool merge_ready(TimeJoin *self, LoomNode *node, LoomMessage *merged, LoomError *error)
{
    int behind = furthest_behind(self);
    int64_t horizon = behind < 0 ? INT64_MAX : self->inputs[behind].watermark;
    if (horizon == INT64_MIN)
        return true;
    size_t counts[TIME_JOIN_INPUTS], total = 0;
    for (int port = 0; port < TIME_JOIN_INPUTS; port++)
        total += counts[port] = count_until(&self->inputs[port], horizon - (port > behind));
    if (!total && (behind < 0 || horizon <= self->now))
        return true;
    if (!loom_message_new(node, 0, &self->header, (int64_t)total, merged, error))
        return false;
    LoomEvents events = loom_events(merged);
    if (!interleave(self, counts, events, error))
        return false;
    LoomHeader *header = &merged->header;
    header->t_start = !header->window ? self->origin : total ? *events.t : horizon;
    header->t_end = (total ? events.t[total - 1] : header->t_start) + 1;
    self->now = MAX(self->now, behind < 0 ? header->t_end - 1 : horizon);
    self->header.window++;
    self->header.flags = 0;
    return true;
}

bool time_join_next(TimeJoin *self, LoomNode *node, LoomMessage *merged, LoomError *error)
{
    *merged = (LoomMessage){0};
    int port;
    bool taken =
        choose_port(self, node, &port, error) && (port < 0 || take_next(self, node, port, error));
    if (furthest_behind(self) < 0 && !absent_ports(self))
        loom_end(node);
    return taken && merge_ready(self, node, merged, error);
}

void time_join_finish(const TimeJoin *self, LoomNode *node)
{
    if (self->strays)
        loom_warn(node, "events with a stray time, which took that of the event before: %" PRId64,
                  self->strays);
    if (!self->late)
        return;
    loom_metric(node, "events_late", (double)self->late);
    loom_warn(node, "%" PRId64 " events came after the other inputs had gone on%s", self->late,
              loom_is_live(node) ? "; a longer wait, and hold at their source, would keep them"
                                 : ", and took a later time");
}

void time_join_stop(TimeJoin *self)
{
    for (int port = 0; port < TIME_JOIN_INPUTS; port++)
        free(self->inputs[port].room.data);
    free(self->spare.data);
}
