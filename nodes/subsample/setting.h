/* Checks of options that the built-in subsamplers have in common. */
#ifndef SUBSAMPLE_SETTING_H
#define SUBSAMPLE_SETTING_H

#include <evloom/node.h>

/* `own` names the method's own setting, and `given` tells whether the user chose one. */
static inline bool require_setting(const LoomSubsampling *plan, const char *own, bool given,
                                   LoomError *error)
{
    return given || plan->keep > 0 || plan->max_rate > 0 || plan->latency_us ||
           loom_fail(error, "say how much to keep: give keep (such as 0.1), max_rate or %s", own);
}

static inline bool require_odd(int64_t size, LoomError *error)
{
    return size % 2 == 1 || loom_fail(error, "size must be odd, not %d", (int)size);
}

/* Takes `keep` out of the plan, for a method that meets it by its own setting. 1 if not given. */
static inline double take_keep(LoomSubsampling *plan)
{
    double keep = plan->keep > 0 ? plan->keep : 1;
    plan->keep = 0;
    return keep;
}

#endif
