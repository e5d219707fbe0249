/* Keeps each event by chance. */
#include <string.h>

#include "setting.h"

typedef struct {
    double probability;
    bool none;
} Random;

static const LoomOption options[] = {
    LOOM_NUMBER(Random, probability, "probability", "", "the same as keep", .min = 0, .max = 1),
    {0},
};

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    Random *self = state;
    bool given = loom_given(node, "probability");
    if (!require_setting(plan, "probability", given, error))
        return false;
    if (given && plan->keep > 0)
        return loom_fail(error, "keep and probability mean the same; give one or the other");
    /* A fixed chance, since there is nothing to steer. */
    plan->theta = given ? self->probability : take_keep(plan);
    self->none = plan->theta == 0;
    return true;
}

/* Marked events are thinned at random, which is all that this method does. */
static void mark(void *state, const LoomEvents *events, bool *keep)
{
    const Random *self = state;
    memset(keep, !self->none, events->count);
}

LOOM_SUBSAMPLER(subsample_random, Random, .about = "Keeps each event by chance.",
                .options = options, .prepare = prepare, .mark = mark);
