/*
 * The Event Spike Tensor of Gehrig et al. An event at the share s of its sample's time adds
 * s K(s - b / (bins - 1)) to each bin b of its pixel and polarity.
 */
#ifndef REPRESENT_EST_GRID_H
#define REPRESENT_EST_GRID_H

#include "est_kernel.h"

enum {
    EST_MAX_BINS = 32
};

/* A stretch of s over which no bin's K changes its piece, so that a bin is a line in s. */
typedef struct {
    float slopes[EST_MAX_BINS], offsets[EST_MAX_BINS];
    /* Of s G and s s G, for the gradient G at each event's cells. */
    double sums[EST_MAX_BINS], moments[EST_MAX_BINS];
    uint16_t pieces[EST_MAX_BINS];
} EstStretch;

/* Set the first two and zero the rest. */
typedef struct {
    int width, bins;
    EstKernel kernel;
    size_t count;
    EstStretch *stretches;
    float *ends; /* of each stretch; the last is infinite */
} Est;

/* Call it first, and again whenever the weights have changed. */
bool est_prepare(Est *est, const EstWeights *weights, LoomError *error);

/*
 * Adds events to a grid, [y][x][polarity][bin]. Their times never step back, and count from
 * `origin`; earlier ones add nothing.
 */
void est_forward(const Est *est, const LoomEvents *events, int64_t origin, float *grid);

/* Notes the gradient of the grid that these events made. */
void est_backward(Est *est, const LoomEvents *events, int64_t origin, const float *gradient);

/* The weights' gradient from all that was noted since the last call. */
void est_gradient(Est *est, EstWeights *gradient);

void est_free(Est *est);

#endif
