#include "picture/frame_clock.h"

#include <math.h>

#define LATEST_US 0x1p59

int64_t frame_clock_next(FrameClock *clock, double stamp)
{
    double t = stamp * clock->tick_us - clock->origin_us;
    bool back = clock->frames && t < clock->last_us - clock->tick_us;
    if (!clock->frames || isnan(t) || back) {
        double following = clock->frames ? clock->last_us + clock->interval_us : 0;
        clock->origin_us += isnan(t) ? 0 : t - following;
        clock->went_back |= back;
        t = following;
    }
    double even = (double)clock->frames++ * clock->interval_us;
    clock->uneven |= fabs(t - even) >= fmin(clock->tick_us, clock->interval_us) * 0.999;
    clock->last_us = fmax(clock->uneven ? t : even, clock->last_us);
    return llround(fmin(clock->last_us, LATEST_US));
}
