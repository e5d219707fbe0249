/* A sequence is the windows through which an id means one object: one sample, on one clock. */
#ifndef TRACK_SEQUENCE_H
#define TRACK_SEQUENCE_H

#include <evloom/node.h>

#include "data/labels.h"

/* LOOM_RESET cannot say this, since it also follows each long silence. */
static inline bool sequence_breaks(const LoomHeader *previous, const LoomHeader *next)
{
    return next->sample != previous->sample || next->t_end < previous->t_end ||
           previous->flags & (LOOM_SAMPLE_END | LOOM_STEP_END);
}

static inline bool check_one_sample(BoxSpan boxes, LoomError *error)
{
    return !boxes.count || boxes.boxes[boxes.count - 1].sample == 0 ||
           loom_fail(error, "it follows one sequence at a time, so its batches must be of 1");
}

#endif
