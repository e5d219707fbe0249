#include "runtime/rhythm.h"

#include <math.h>

#include "runtime/actor.h"

void rhythm_tell(LoomNode *node, const Windower *windower)
{
    WindowRhythm rhythm = windower_rhythm(windower);
    if (rhythm.window_us == node->rhythm.window_us && rhythm.phase_us == node->rhythm.phase_us)
        return;
    node->rhythm = rhythm;
    LoomError stopping;
    wire_send(&node->reporter.wire, (Envelope){.type = WIRE_RHYTHM, .rhythm = rhythm}, NULL, 0,
              &stopping);
}

bool rhythm_ask(LoomNode *node, int64_t t, double *seconds, LoomError *error)
{
    Envelope answer;
    if (!wire_send(&node->reporter.wire, (Envelope){.type = WIRE_ASK_WAIT, .t = t}, NULL, 0,
                   error) ||
        !reporter_await(&node->reporter, WIRE_WAIT, &answer, error))
        return false;
    *seconds = answer.time;
    return true;
}

double rhythm_wait(const WindowRhythm *rhythms, int count, int64_t t)
{
    double least_us = INFINITY;
    for (const WindowRhythm *rhythm = rhythms; rhythm < rhythms + count; rhythm++) {
        if (rhythm->window_us <= 0)
            continue;
        if (rhythm->phase_us < 0)
            return 0;
        int64_t ahead = rhythm->phase_us - window_phase(t, rhythm->window_us);
        least_us = fmin(least_us, (double)(ahead > 0 ? ahead : ahead + rhythm->window_us));
    }
    return 1e-6 * least_us;
}
