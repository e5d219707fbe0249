/*
 * What the augmentations share that need a whole span of time. Each window is such a span. A stream
 * that is not cut into windows is held until its sample ends, and is one.
 */
#ifndef AUGMENT_IN_TIME_H
#define AUGMENT_IN_TIME_H

#include "augmenter.h"
#include "base/memory.h"

typedef struct {
    const LoomMessage *inputs; /* with at least one event */
    LoomEvents events;
    int64_t first, last; /* the earliest and the latest of their times */
    bool whole;          /* it is a whole sample, and no window among others */
    uint64_t key;        /* for its own draws */
} TimeSpan;

/* Makes the message of events that is sent in a span's place. */
typedef bool SpanChange(void *state, LoomNode *node, const TimeSpan *span, LoomMessage *output,
                        LoomError *error);

/* It begins such a node's state. */
typedef struct {
    Augmenter augmenter;
    SpanChange *change;
    int64_t window_us;
    LoomMessage held;
    LoomMessage unsorted; /* room for a node to use */
    Workspace sorting;
} InTime;

bool in_time_start(InTime *self, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                   SpanChange *change, LoomError *error);
bool in_time_process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error);
bool in_time_finish(void *state, LoomNode *node, LoomError *error);
void in_time_stop(void *state);

/* Makes the output of events in any order, whose times lie from `low` to `high`. */
bool in_time_sorted(InTime *self, LoomNode *node, const TimeSpan *span, const LoomEvents *events,
                    int64_t low, int64_t high, LoomMessage *output, LoomError *error);

#define IN_TIME_NODE                                                                               \
    AUGMENTER_NODE, .process = in_time_process, .finish = in_time_finish, .stop = in_time_stop

#endif
