#include "runtime/live/deadline.h"

#include <evloom/live.h>
#include <math.h>

#include "runtime/actor/actor.h"

void loom_set_deadline(LoomNode *node, int64_t window_us, int64_t phase_us)
{
    Reporter *reporter = actor_reporter(node);
    if (window_us == reporter->deadline.window_us && phase_us == reporter->deadline.phase_us)
        return;
    reporter->deadline = (WindowDeadline){window_us, phase_us};
    Envelope envelope = {.type = WIRE_DEADLINE, .deadline = reporter->deadline};
    reporter_send(reporter, envelope, NULL, 0, &(LoomError){0});
}

bool loom_until_deadline(LoomNode *node, int64_t t, double *seconds, LoomError *error)
{
    Envelope envelope = {.type = WIRE_ASK_WAIT, .t = t};
    if (!reporter_ask(actor_reporter(node), &envelope, WIRE_WAIT, error))
        return false;
    *seconds = envelope.seconds;
    return true;
}

void loom_cut_short(LoomNode *node, const LoomError *cause)
{
    reporter_say(actor_reporter(node), WIRE_CUT_SHORT, cause->text);
}

double deadline_wait(const WindowDeadline *deadlines, int count, int64_t t)
{
    double least_us = INFINITY;
    for (const WindowDeadline *deadline = deadlines; deadline < deadlines + count; deadline++) {
        if (deadline->window_us <= 0)
            continue;
        if (deadline->phase_us < 0)
            return 0;
        int64_t ahead = deadline->phase_us - window_phase(t, deadline->window_us);
        least_us = fmin(least_us, (double)(ahead > 0 ? ahead : ahead + deadline->window_us));
    }
    return 1e-6 * least_us;
}
