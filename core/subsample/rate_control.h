/*
 * Finds, causally, the threshold that meets `keep` and `max_rate`.
 *
 * The threshold is reviewed between runs of events. Where a run ends depends on the events alone,
 * and not on how they were cut into messages.
 */
#ifndef SUBSAMPLE_RATE_CONTROL_H
#define SUBSAMPLE_RATE_CONTROL_H

#include "subsample/kernels/select.h"

enum {
    /* A score's bin is its exponent and the top bits of its mantissa: 16 bins to the octave. */
    SCORE_BIN_SHIFT = 19,
    SCORE_BINS = 1 << (31 - SCORE_BIN_SHIFT),
};

/* The scores seen so far. Only the positive ones have bins. */
typedef struct {
    double total, positive;
    int first, end;
    float weights[SCORE_BINS];
} ScoreHistogram;

typedef struct {
    LoomSubsampling plan;
    bool fixed; /* a sharp threshold, rather than a probability that rises with the score */
    Threshold threshold;

    /* The present run. */
    size_t length, done, marked, kept;
    size_t stride;   /* one score in this many enters the histogram, */
    float unwarming; /* times this */
    double brake;    /* the fraction that `max_rate` lets through */

    /* The runs before it. */
    double seen, all_marked, all_kept, owed;
    double credit; /* events that `max_rate` lets through at once */
    int64_t first_t, review_t, forgotten_t;
    ScoreHistogram scores;
} RateControl;

void rate_control_start(RateControl *control, const LoomSubsampling *plan, bool fixed);

/* For how many of the next events, at least one, control->threshold holds. */
size_t rate_control_next_run(RateControl *control, const int64_t *times, size_t count, bool scored);

/* Tells what became of those events. `scores` is NULL if they were marked. */
void rate_control_record(RateControl *control, const float *scores, size_t count, size_t marked,
                         size_t kept);

/* The threshold that keeps about `wanted` of these events, which are all in hand. */
Threshold threshold_of_window(const float *scores, size_t count, double wanted, bool fixed);

#endif
