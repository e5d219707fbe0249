#include "replay.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interruption.h"
#include "base/numbers.h"
#include "data/message.h"
#include "data/windower.h"

enum {
    /* A message spans so much of our time, about as a camera's packet does. */
    SLICE_US = 2000
};

static double due(const Replay *self, int64_t t)
{
    return self->anchor_at + 1e-6 * (double)(t - self->anchor_t) / self->pace;
}

/* The time at which the next event is played. Time is read as the windower reads it. */
static int64_t next_time(Replay *self)
{
    const int64_t *t = self->ahead.events.t + self->next;
    size_t count = MIN(self->ahead.events.count - self->next, WINDOWER_WITNESSES + 1);
    int64_t jump = *t - self->played_t;
    if (self->begun && llabs(jump) > WINDOWER_STEP_US && time_is_stray(t, count, self->played_t))
        return self->played_t;
    if (self->begun && jump >= -WINDOWER_STEP_US && jump <= WINDOWER_MAX_JUMP_US)
        return MAX(*t, self->played_t);
    self->anchor_at = self->begun ? due(self, self->played_t) : clock_seconds();
    self->anchor_t = *t;
    self->begun = true;
    return *t;
}

static bool sleep_until(double time)
{
    return time <= clock_seconds() || interruption_await(-1, time) == AWAITED_IN_VAIN;
}

static void tick_until(const Replay *self, int64_t t)
{
    double next = clock_seconds() + LIVE_TICK_SECONDS;
    while (next < due(self, t) && sleep_until(next)) {
        double now = clock_seconds();
        int64_t reached = self->anchor_t + llrint(1e6 * (now - self->anchor_at) * self->pace);
        double wait = reached < t ? self->send_tick(self->owner, reached, now) : INFINITY;
        if (wait == IDLER_GIVES_UP)
            return;
        next = now + fmax(wait / self->pace, LIVE_TICK_SECONDS);
    }
}

double replay_next(Replay *self, RecordingBatch *batch)
{
    const LoomEvents *ahead = &self->ahead.events;
    size_t first = self->next, end = first;
    if (first < ahead->count) {
        int64_t from = self->played_t = next_time(self), to = from + llrint(SLICE_US * self->pace);
        batch->t_min = batch->t_max = ahead->t[end++];
        for (; end < ahead->count && ahead->t[end] < to && ahead->t[end] >= from - WINDOWER_STEP_US;
             end++) {
            batch->t_min = MIN(batch->t_min, ahead->t[end]);
            self->played_t = MAX(self->played_t, ahead->t[end]);
        }
        batch->t_max = MAX(batch->t_max, self->played_t);
        tick_until(self, from);
        sleep_until(due(self, self->played_t));
    }
    events_copy(batch->events, 0, ahead, first, end - first);
    batch->events.count = end - first;
    self->next = end;
    const RecordingBatch rest = replay_is_drained(self) ? self->ahead : (RecordingBatch){0};
    batch->frame = rest.frame;
    batch->imu = rest.imu;
    batch->imu_count = rest.imu_count;
    batch->triggers = rest.triggers;
    batch->trigger_count = rest.trigger_count;
    return self->begun ? due(self, self->played_t) : clock_seconds();
}
