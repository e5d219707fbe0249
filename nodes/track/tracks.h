/*
 * Links each window's boxes to those before it. As in ByteTrack, weak boxes continue a track and
 * only strong ones start it; docs/tracking.md has the rules.
 */
#ifndef TRACK_TRACKS_H
#define TRACK_TRACKS_H

#include <evloom/node.h>

#include "census.h"
#include "data/labels.h"

enum {
    TRACKS_MAX_BOXES = 1000, /* of a window; the weakest past this are left out */
    TRACKS_MAX = 2000,       /* past this, those unseen for longest end */
};

typedef struct {
    double confidence;
    int64_t rest_us;
    LoomSensor view;
} TrackRules;

typedef struct Tracks Tracks;

/* Each track that got an id is added to `census` when it ends. */
Tracks *tracks_new(TrackRules rules, Census *census, LoomError *error);

/* Takes the next window that the detector has looked at, which ends at `t`. */
bool tracks_step(Tracks *self, BoxSpan boxes, int64_t t, int64_t window_us, LoomError *error);

/* No window comes that could bear out the latest one's strong boxes, so they are believed. */
void tracks_settle(Tracks *self);

/*
 * The tracked boxes of the latest window (age 0), or of the one before it (age 1), which the latest
 * may have added to. They last until the next call.
 */
BoxSpan tracks_boxes(Tracks *self, int age);

/* How many tracks have ended early, for want of room. */
int64_t tracks_crowded_out(const Tracks *self);

/* Ends every track. Later ones get new ids. */
bool tracks_end_all(Tracks *self, LoomError *error);

/* NULL is harmless. */
void tracks_free(Tracks *self);

#endif
