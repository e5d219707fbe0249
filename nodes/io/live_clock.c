#include "live_clock.h"

#include <math.h>

#include "base/clock.h"
#include "base/interruption.h"
#include "runtime/lag.h"

bool live_send_tick(LoomNode *node, LoomHeader *header, int64_t t, double at)
{
    header->t_start = header->t_end = t;
    header->stamp_us = lag_stamp(node, at);
    LoomMessage tick;
    LoomError ignored;
    return loom_message_new(node, 0, header, 0, &tick, &ignored) &&
           loom_send(node, 0, &tick, &ignored);
}

void live_clock_start(LiveClock *clock)
{
    clock->waited = false;
    clock->anchor_at = clock_seconds();
}

/*
 * A batch that was awaited has just arrived. One that was there already has lain in the kernel for
 * as long as the camera's clock has fallen behind ours since the last wait.
 */
double live_clock_hear(LiveClock *clock, const LoomEvents *events)
{
    if (!clock->heard)
        clock->anchor_t = events->t[0];
    double now = clock_seconds();
    double arrived = clock->anchor_at + 1e-6 * ((double)events->t[0] - (double)clock->anchor_t);
    if (clock->waited || arrived > now || arrived < clock->anchor_at) {
        clock->anchor_t = events->t[0];
        clock->anchor_at = arrived = now;
    }
    clock->heard = true;
    clock->waited = false;
    clock->heard_t = events->t[events->count - 1];
    clock->heard_at = now;
    return arrived;
}

double live_clock_idle(void *owner)
{
    LiveClock *clock = owner;
    clock->waited = true;
    if (!clock->heard || !clock->send_tick)
        return INFINITY;
    double now = clock_seconds(), hold = 1e-6 * (double)clock->hold_us;
    double due = fmax(clock->heard_at + hold, clock->ticked_at + LIVE_TICK_SECONDS);
    if (now < due)
        return due;
    clock->ticked_at = now;
    int64_t t = clock->heard_t + llrint(1e6 * (now - hold - clock->heard_at));
    return clock->send_tick(clock->owner, t, now - hold) ? now + LIVE_TICK_SECONDS : IDLER_GIVES_UP;
}
