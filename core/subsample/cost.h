/* What a window costs the stages behind a node: so many seconds, and so many more for each event.
 */
#ifndef SUBSAMPLE_COST_H
#define SUBSAMPLE_COST_H

#include <evloom/node.h>

/* A line through the recent windows, by least squares. It begins zeroed, and then predicts 0. */
typedef struct {
    int64_t samples;
    double events, seconds;                           /* their means, */
    double events_spread, seconds_spread, covariance; /* and their variances */
    double level; /* a factor that follows a change of the machine's speed sooner than the line */
} Cost;

void cost_learn(Cost *cost, double events, double seconds);

double cost_seconds(const Cost *cost, double events);

/* The most events that cost no more than this. It may be negative, or INFINITY. */
double cost_events(const Cost *cost, double seconds);

/*
 * Thinning to fewer events than this saves little: the rest of the cost is twice theirs. `hope` is
 * how many standard errors to add to the cost of an event.
 */
double cost_least_events(const Cost *cost, double hope);

#endif
