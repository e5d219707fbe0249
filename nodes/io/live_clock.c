#include "live_clock.h"

#include <evloom/live.h>
#include <math.h>

#include "base/clock.h"

double live_send_tick(LoomNode *node, LoomHeader *header, int64_t t, double at)
{
    header->t_start = header->t_end = t;
    header->stamp_us = loom_stamp(node, at);
    LoomMessage tick;
    LoomError ignored;
    double wait = 0;
    bool sent = loom_message_new(node, 0, header, 0, &tick, &ignored) &&
                loom_send(node, 0, &tick, &ignored) &&
                loom_until_deadline(node, t, &wait, &ignored);
    return sent ? wait : IDLER_GIVES_UP;
}

bool live_cut_short(const LiveClock *clock, LoomNode *node, const LoomError *cause)
{
    if (clock->heard)
        loom_cut_short(node, cause);
    return clock->heard;
}

void live_clock_start(LiveClock *clock)
{
    clock->waiting_since = 0;
    clock->arrived = clock_seconds();
}

/*
 * A batch has been held up, in our kernel or the camera's, for as long as the camera's clock has
 * fallen behind ours. But the time for which we have had to wait is no delay of our making.
 */
double live_clock_hear(LiveClock *clock, const LoomEvents *events)
{
    double now = clock_seconds();
    if (clock->heard)
        clock->arrived += 1e-6 * fmax((double)events->t[0] - (double)clock->first_t, 0);
    if (clock->waiting_since > 0)
        clock->arrived = fmin(clock->arrived + clock->woken - clock->waiting_since, clock->woken);
    clock->arrived = fmin(clock->arrived, now);
    clock->waiting_since = 0;
    clock->heard = true;
    clock->first_t = events->t[0];
    clock->last_t = events->t[events->count - 1];
    clock->heard_at = now;
    clock->tick_due =
        fmax(now + 1e-6 * (double)clock->hold_us, clock->ticked_at + LIVE_TICK_SECONDS);
    return clock->arrived;
}

static double idle(void *owner)
{
    LiveClock *clock = owner;
    double now = clock_seconds(), hold = 1e-6 * (double)clock->hold_us;
    if (clock->waiting_since == 0)
        clock->waiting_since = now;
    if (!clock->heard || !clock->send_tick)
        return INFINITY;
    if (now < clock->tick_due)
        return clock->tick_due;
    clock->ticked_at = now;
    int64_t t = clock->last_t + llrint(1e6 * (now - hold - clock->heard_at));
    double wait = clock->send_tick(clock->owner, t, now - hold);
    clock->tick_due = now + fmax(wait, LIVE_TICK_SECONDS);
    return wait == IDLER_GIVES_UP ? IDLER_GIVES_UP : clock->tick_due;
}

Idler live_clock_idler(LiveClock *clock)
{
    return (Idler){idle, clock, &clock->woken};
}
