/* Real recordings with nothing to find in them, whose windows are laid under simulated ones. */
#ifndef DATASETS_EMPTY_RECORDINGS_H
#define DATASETS_EMPTY_RECORDINGS_H

#include "base/list.h"
#include "formats/recording.h"

enum {
    EMPTY_MOST_EVENTS = 1 << 23 /* that are held of each recording, from its start */
};

typedef struct {
    LoomMessage room;
    LoomSensor sensor;
} EmptyRecording;

/* Zeroed, there are none. */
typedef struct {
    LIST(EmptyRecording) recordings;
    LoomMessage room;
} EmptyRecordings;

bool empty_recordings_add(EmptyRecordings *self, const char *path, RecordingOptions reading,
                          LoomError *error);

typedef struct {
    uint64_t key;
    LoomSensor sensor;
    int64_t t_start, t_end;
} Underlay;

/*
 * Merges a random window and part of one of them into `events`, in time order. The result lasts
 * until the next call.
 */
bool empty_recordings_lay_under(EmptyRecordings *self, Underlay underlay, LoomEvents *events,
                                LoomError *error);

void empty_recordings_free(EmptyRecordings *self);

#endif
