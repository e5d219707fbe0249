/*
 * Decides what of each window may go on, so that its result comes within a budget. It predicts when
 * the stages behind will have finished the windows that they hold, and what this one would add.
 * It reads no clock: all times are the caller's, in seconds.
 */
#ifndef SUBSAMPLE_GOVERNOR_H
#define SUBSAMPLE_GOVERNOR_H

#include "subsample/cost.h"

enum {
    GOVERNOR_MAX_IN_FLIGHT = 256,
    LATENCY_BINS = 1024,
};

#define GOVERNOR_DROPS (-1.0)

/* A window on its way. */
typedef struct {
    int64_t window;
    double events;
    double closed, sent, expected; /* when its last event arrived, it left, and it should finish */
} InFlight;

/* Set the first two in a zeroed one. */
typedef struct {
    double budget;
    double least_fraction; /* of a window's events; at 1 it only drops windows */

    Cost cost;
    InFlight in_flight[GOVERNOR_MAX_IN_FLIGHT]; /* a ring */
    int64_t sent_count, completed;
    double informed; /* the caller sets this: until when it has told of every completion */
    double last_completion;
    double period, last_closed; /* of the windows offered */
    double surprise;            /* by how much recent predictions fell short, at the worst */
    bool dropping;              /* the last window offered was dropped */
    double trials;              /* recent windows that were thinned to learn whether that helps */
    int64_t last_trial;

    int64_t latencies[LATENCY_BINS];
    double worst_latency;
} Governor;

/* At this time, all windows below this index had been finished. */
void governor_complete(Governor *governor, int64_t windows, double time);

/*
 * Judges a window of which all but `expected` is known. Gives the events that it may keep, INFINITY
 * if it need not be thinned, or GOVERNOR_DROPS. Unless dropped, it is on its way from then on.
 */
double governor_admit(Governor *governor, InFlight entry);

/* The latency that this fraction of the finished windows kept, to within 2%. */
double governor_latency(const Governor *governor, double fraction);

#endif
