/* Gives a recording's events when a camera would have, with ticks through its silences. */
#ifndef IO_REPLAY_H
#define IO_REPLAY_H

#include "formats/recording.h"
#include "live_clock.h"

typedef struct {
    double pace; /* seconds of the recording in one of ours */
    TickSender *send_tick;
    void *owner;

    /* The caller gives `ahead` its columns, and refills it once replay_is_drained(). */
    RecordingBatch ahead;
    size_t next;

    bool begun;
    int64_t played_t, anchor_t;
    double anchor_at;
} Replay;

static inline bool replay_is_drained(const Replay *replay)
{
    return replay->next == replay->ahead.events.count;
}

/*
 * Waits until the next events are due, unless the run is interrupted, and copies them to a batch
 * with as much room as `ahead`. The last ones bring its frame and samples. Gives when they were
 * due.
 */
double replay_next(Replay *replay, RecordingBatch *batch);

#endif
