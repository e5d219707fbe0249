#include "data/windower.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/message.h"

enum {
    /* Times are checked for order this many at once. */
    BLOCK = 64,
    /* The largest power of two within WINDOWER_STEP_US. */
    SURE_STEP_US = 1 << 14,
    LEAST_ROOM = 4096,
    LEAST_PART = 1 << 14,
};

#define FARTHEST_US (INT64_C(1) << 61)

typedef struct {
    int64_t t;
    uint16_t x, y;
    uint8_t p;
} Event;

struct Windower {
    LoomWindowRule rule;
    int64_t input_window_us;
    LoomWindowTaker *take;
    PartTaker *take_part;
    bool disorder_allowed;
    void *state;
    LoomNode *node;
    BufferPool *pool;

    LoomMessage open; /* the window being gathered */
    size_t room;      /* for events, in it or in the next */
    LoomHeader input; /* of the latest message */
    bool running;     /* the clock has been set */
    bool afresh;      /* the next window with data has LOOM_RESET */
    int64_t latest, t_start, index;
    int64_t quiet; /* empty windows in a row, blanks apart */

    /* An event that leapt in time, and those after it. */
    Event waiting[WINDOWER_WITNESSES + 1];
    size_t waiting_count;
    int64_t strays, clock_changes, unsorted_samples;

    bool live;
    bool overtaken; /* a tick has closed a window, and no event has come in time since */
    int64_t heard;  /* the time of the last event before that tick */
    int64_t late;
};

/* Holds a time where no sum or difference of two overflows. */
static int64_t within_reach(int64_t t)
{
    return MAX(-FARTHEST_US, MIN(t, FARTHEST_US));
}

Windower *windower_new(LoomWindowRule rule, const LoomStream *input, LoomWindowTaker *take,
                       void *state, LoomNode *node, LoomError *error)
{
    Windower *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (Windower){.rule = rule,
                       .input_window_us = input->window_us,
                       .take = take,
                       .state = state,
                       .node = node,
                       .pool = buffer_pool_new(error),
                       .room = LEAST_ROOM,
                       .live = node && loom_is_live(node)};
    if (self->pool)
        return self;
    free(self);
    return NULL;
}

void windower_allow_parts(Windower *self, PartTaker *take_part)
{
    self->take_part = self->rule.events ? NULL : take_part;
}

void windower_allow_disorder(Windower *self)
{
    self->disorder_allowed = true;
}

int64_t windower_window_us(const Windower *self)
{
    if (self->input_window_us)
        return self->input_window_us;
    return self->rule.events ? WINDOWS_BY_COUNT : self->rule.window_us;
}

void windower_free(Windower *self)
{
    if (!self)
        return;
    loom_message_drop(&self->open);
    buffer_pool_close(self->pool);
    free(self);
}

/* ---- The open window ---------------------------------------------------------------------- */

static bool make_room(Windower *self, size_t more, LoomError *error)
{
    LoomEvents held = loom_events(&self->open);
    size_t needed = held.count + more;
    if (self->open.data && needed <= self->room)
        return true;
    if (needed > LOOM_MAX_WINDOW_EVENTS)
        return loom_fail(error,
                         "the window from %" PRId64 " us holds more than %d events; use a shorter "
                         "window, or subsample the stream",
                         self->t_start, LOOM_MAX_WINDOW_EVENTS);
    while (self->room < needed)
        self->room *= 2;
    LoomMessage larger = {.header.count = (int64_t)held.count};
    if (!message_allocate(self->pool, events_bytes(self->room), &larger, error))
        return false;
    events_copy(loom_events(&larger), 0, &held, 0, held.count);
    loom_message_drop(&self->open);
    self->open = larger;
    return true;
}

static bool append(Windower *self, const LoomEvents *events, size_t first, size_t count,
                   LoomError *error)
{
    if (!make_room(self, count, error))
        return false;
    events_copy(loom_events(&self->open), (size_t)self->open.header.count, events, first, count);
    self->open.header.count += (int64_t)count;
    return true;
}

/* Raises each of the last `count` times to the largest before it. Gives the largest rise. */
static uint64_t straighten(Windower *self, size_t count, int64_t latest)
{
    LoomEvents events = loom_events(&self->open);
    uint64_t rise = 0;
    for (size_t i = events.count - count; i < events.count; i++) {
        latest = MAX(latest, events.t[i]);
        rise = MAX(rise, (uint64_t)latest - (uint64_t)events.t[i]);
        events.t[i] = latest;
    }
    return rise;
}

static uint32_t open_flags(const Windower *self)
{
    return self->afresh || self->rule.reset_each ? LOOM_RESET : 0;
}

/* Hands over what the open window holds, and then these events without copying them. */
static bool hand_over_parts(Windower *self, const LoomEvents *events, size_t first, size_t count,
                            LoomError *error)
{
    LoomHeader header = self->input;
    header.t_start = self->t_start;
    header.t_end = self->t_start + self->rule.window_us;
    header.flags = open_flags(self);
    LoomEvents held = loom_events(&self->open);
    LoomEvents more = events_part(*events, first, count);
    self->open.header.count = 0;
    return self->take_part(self->state, self->node, &header, &held, error) &&
           self->take_part(self->state, self->node, &header, &more, error);
}

static LoomHeader next_header(Windower *self, int64_t windows, uint32_t flags)
{
    LoomHeader header = self->input;
    header.t_start = self->t_start;
    header.t_end =
        self->rule.events ? self->latest + 1 : self->t_start + windows * self->rule.window_us;
    header.window = self->index;
    header.windows = windows;
    header.count = self->open.header.count;
    header.flags = flags | (header.count ? 0 : LOOM_SILENT);
    self->t_start = header.t_end;
    self->index += windows;
    return header;
}

static bool hand_over(Windower *self, LoomError *error)
{
    bool taken = self->take(self->state, self->node, &self->open, error);
    /* One burst must not make every later window as large. */
    if (self->room > LEAST_ROOM && (size_t)self->open.header.count < self->room / 4)
        self->room /= 2;
    loom_message_drop(&self->open);
    return taken;
}

static bool close_window(Windower *self, LoomError *error)
{
    if (!make_room(self, 0, error))
        return false;
    self->open.header = next_header(self, 1, open_flags(self));
    self->afresh = false;
    self->quiet = self->open.header.count ? 0 : self->quiet + 1;
    return hand_over(self, error);
}

/* Closes the open window, and the empty ones between it and the one that holds `t`. */
static bool advance_to(Windower *self, int64_t t, LoomError *error)
{
    if (self->open.header.count && !close_window(self, error))
        return false;
    int64_t empty = (t - self->t_start) / self->rule.window_us;
    int64_t remembered = self->rule.reset_each ? 0 : self->rule.forget_us / self->rule.window_us;
    remembered = MAX(remembered - self->quiet, 0);
    for (int64_t i = 0; i < MIN(empty, remembered); i++)
        if (!close_window(self, error))
            return false;
    if (empty <= remembered)
        return true;
    self->afresh = true;
    LoomMessage blank = {.header = next_header(self, empty - remembered, LOOM_BLANK)};
    return self->take(self->state, self->node, &blank, error);
}

static bool close_if_full(Windower *self, LoomError *error)
{
    return self->open.header.count != self->rule.events || close_window(self, error);
}

static void start_clock(Windower *self, int64_t t)
{
    self->running = self->afresh = true;
    self->overtaken = false;
    self->quiet = 0;
    self->latest = self->t_start = t;
}

static bool stop_clock(Windower *self, LoomError *error)
{
    self->running = false;
    return self->open.header.count == 0 || close_window(self, error);
}

/* ---- Events one at a time: the first of each window, and those that leap in time ----------- */

static bool is_near(int64_t t, int64_t latest)
{
    return t >= latest - WINDOWER_STEP_US && t <= latest + WINDOWER_STEP_US;
}

static bool changes_clock(const Windower *self, int64_t t)
{
    int64_t jump = t - self->latest;
    return jump < -WINDOWER_STEP_US || jump > WINDOWER_MAX_JUMP_US ||
           (!self->rule.events && jump / self->rule.window_us > WINDOWER_MAX_JUMP_WINDOWS);
}

static bool accept(Windower *self, Event event, LoomError *error)
{
    if (self->running && changes_clock(self, event.t)) {
        if ((self->open.header.count || self->live) && self->clock_changes++ == 0 && self->node)
            loom_warn(self->node,
                      "time jumps from %" PRId64 " to %" PRId64 " us; windows start afresh there",
                      self->latest, event.t);
        if (!stop_clock(self, error))
            return false;
    }
    if (!self->running)
        start_clock(self, event.t);
    event.t = MAX(event.t, self->latest);
    if (self->rule.events) {
        if (self->open.header.count == 0)
            self->t_start = event.t;
    } else if (event.t >= self->t_start + self->rule.window_us &&
               !advance_to(self, event.t, error)) {
        return false;
    }
    self->latest = event.t;
    LoomEvents one = {1, &event.t, &event.x, &event.y, &event.p};
    return append(self, &one, 0, 1, error) && close_if_full(self, error);
}

bool time_is_stray(const int64_t *t, size_t count, int64_t latest)
{
    size_t against = 0;
    for (size_t i = 1; i < count; i++)
        against +=
            t[i] >= latest - WINDOWER_STEP_US && (t[0] < latest || t[i] < t[0] - WINDOWER_STEP_US);
    return 2 * against >= count;
}

static bool is_stray(const Windower *self)
{
    int64_t times[COUNT_OF(self->waiting)];
    for (size_t i = 0; i < self->waiting_count; i++)
        times[i] = self->waiting[i].t;
    return time_is_stray(times, self->waiting_count, self->latest);
}

/* Accepts the waiting events as far as they can be judged, or all of them at the stream's end. */
static bool judge_waiting(Windower *self, bool all, LoomError *error)
{
    while (self->waiting_count) {
        Event event = self->waiting[0];
        if (self->running && !is_near(event.t, self->latest)) {
            if (!all && self->waiting_count <= WINDOWER_WITNESSES)
                return true;
            if (is_stray(self)) {
                self->strays++;
                event.t = self->latest;
            }
        }
        memmove(self->waiting, self->waiting + 1, --self->waiting_count * sizeof event);
        if (!accept(self, event, error))
            return false;
    }
    return true;
}

/* ---- Live streams ------------------------------------------------------------------------- */

WindowDeadline windower_deadline(const Windower *self)
{
    if (!self->live || self->input_window_us || self->rule.events)
        return (WindowDeadline){0};
    int64_t window_us = self->rule.window_us;
    return (WindowDeadline){window_us, self->running ? window_phase(self->t_start, window_us) : -1};
}

static bool tick(Windower *self, int64_t t, LoomError *error)
{
    if (!judge_waiting(self, true, error))
        return false;
    if (self->rule.events || t < self->t_start + self->rule.window_us || changes_clock(self, t))
        return true;
    if (!self->overtaken)
        self->heard = self->latest;
    self->overtaken = true;
    bool advanced = advance_to(self, t, error);
    self->latest = self->t_start;
    return advanced;
}

/* Deals with the late events, from `*at` on, that follow a tick. */
static bool pass_late(Windower *self, const LoomEvents *events, size_t *at, LoomError *error)
{
    for (; self->overtaken && *at < events->count; ++*at) {
        Event event = {self->t_start, events->x[*at], events->y[*at], events->p[*at]};
        int64_t t = within_reach(events->t[*at]), delay = self->t_start - t;
        /* However long its sender has stalled, the camera's clock has not been set back. */
        bool continues = t >= self->heard - WINDOWER_STEP_US;
        self->overtaken = delay > 0 && (continues || delay <= WINDOWER_LATE_US);
        if (!self->overtaken)
            break;
        if (self->late++ == 0)
            loom_warn(self->node, "events come after their window has closed; a longer hold at "
                                  "the source would wait for them");
        if (delay > WINDOWER_STEP_US)
            loom_dropped(self->node, 1);
        else if (!accept(self, event, error))
            return false;
    }
    return true;
}

/* ---- Events in runs ----------------------------------------------------------------------- */

/* Whether each of a block's times is at, or a little after, the one before it. */
static bool is_smooth(const int64_t *t)
{
    uint64_t steps = 0;
    for (int i = 0; i < BLOCK; i++)
        steps |= (uint64_t)t[i] - (uint64_t)t[i - 1];
    return steps < SURE_STEP_US;
}

/* Appends events from `*at` for as long as they belong to the open window beyond doubt. */
static bool append_run(Windower *self, const LoomEvents *events, size_t *at, LoomError *error)
{
    size_t first = *at, end = events->count, i = first;
    int64_t t_end = self->rule.events ? FARTHEST_US : self->t_start + self->rule.window_us;
    if (self->rule.events)
        end = MIN(end, first + (size_t)(self->rule.events - self->open.header.count));
    const int64_t *t = events->t;
    int64_t before = self->latest, latest = before;
    bool sorted = true;
    while (i < end && t[i] < t_end && is_near(t[i], latest)) {
        size_t block_end = MIN(i + BLOCK, end);
        if (i > first && t[i - 1] == latest && i + BLOCK <= end && t[block_end - 1] < t_end &&
            is_smooth(t + i)) {
            latest = t[block_end - 1];
            i = block_end;
        }
        for (; i < block_end && t[i] < t_end && is_near(t[i], latest); i++) {
            sorted &= t[i] >= latest;
            latest = MAX(latest, t[i]);
        }
    }
    *at = i;
    self->latest = latest;
    if (self->take_part && sorted && i > first &&
        (size_t)self->open.header.count + i - first >= LEAST_PART)
        return hand_over_parts(self, events, first, i - first - 1, error) &&
               append(self, events, i - 1, 1, error);
    if (!append(self, events, first, i - first, error))
        return false;
    if (!sorted)
        straighten(self, i - first, before);
    return close_if_full(self, error);
}

static bool cut(Windower *self, const LoomEvents *events, LoomError *error)
{
    size_t i = 0;
    if (!pass_late(self, events, &i, error))
        return false;
    for (; i < events->count; i++) {
        if (self->waiting_count == 0 && self->open.header.count > 0) {
            if (!append_run(self, events, &i, error))
                return false;
            if (i == events->count)
                break;
        }
        int64_t t = within_reach(events->t[i]);
        self->waiting[self->waiting_count++] = (Event){t, events->x[i], events->y[i], events->p[i]};
        if (!judge_waiting(self, false, error))
            return false;
    }
    return true;
}

static bool is_sorted(const LoomEvents *events)
{
    size_t i = 1;
    while (i + BLOCK <= events->count && events->t[i + BLOCK - 1] >= events->t[i - 1] &&
           is_smooth(events->t + i))
        i += BLOCK;
    for (; i < events->count; i++)
        if (events->t[i] < events->t[i - 1])
            return false;
    return true;
}

static bool pass_through(Windower *self, const LoomMessage *input, LoomError *error)
{
    LoomMessage window = *input;
    if (window.header.flags & LOOM_BLANK)
        return self->take(self->state, self->node, &window, error);
    window.header.flags |= self->rule.reset_each ? LOOM_RESET : 0;
    window.header.flags |= window.header.count ? 0 : LOOM_SILENT;
    LoomEvents events = loom_events(input);
    if (self->disorder_allowed || is_sorted(&events))
        return self->take(self->state, self->node, &window, error);
    self->t_start = window.header.t_start;
    if (!append(self, &events, 0, events.count, error))
        return false;
    uint64_t rise = straighten(self, events.count, INT64_MIN);
    if (rise > WINDOWER_STEP_US && window.header.flags & LOOM_SAMPLE_END &&
        self->unsorted_samples++ == 0 && self->node)
        loom_warn(self->node,
                  "a sample's times step back by up to %" PRIu64 " us, and each such event gets "
                  "the latest time so far; sort the events by time first",
                  rise);
    self->open.header = window.header;
    return hand_over(self, error);
}

bool windower_push(Windower *self, const LoomMessage *input, LoomError *error)
{
    if (self->input_window_us)
        return pass_through(self, input, error);
    if (input->header.flags & LOOM_BLANK)
        return true;
    bool another = input->header.flags & LOOM_RESET || input->header.sample != self->input.sample;
    if (another && !(judge_waiting(self, true, error) && stop_clock(self, error)))
        return false;
    self->input = input->header;
    if (!self->running && input->header.t_start < input->header.t_end)
        start_clock(self, within_reach(input->header.t_start));
    LoomEvents events = loom_events(input);
    if (self->live && self->running && !events.count)
        return tick(self, within_reach(input->header.t_start), error);
    return cut(self, &events, error);
}

bool windower_finish(Windower *self, LoomError *error)
{
    if (!judge_waiting(self, true, error) || !stop_clock(self, error))
        return false;
    if (self->late)
        loom_metric(self->node, "events_late", (double)self->late);
    if (self->node && self->clock_changes > 1)
        loom_warn(self->node, "time jumped %" PRId64 " times in all", self->clock_changes);
    if (self->node && self->strays)
        loom_warn(self->node,
                  "events with a stray time, which took that of the event before: %" PRId64,
                  self->strays);
    return true;
}
