/*
 * The Event Spike Tensor's kernel K: an MLP of one input, with leaky ReLUs. It is exactly linear
 * between the points at which a unit changes sign, and is kept as those pieces.
 */
#ifndef REPRESENT_EST_KERNEL_H
#define REPRESENT_EST_KERNEL_H

#include <evloom/node.h>

enum {
    EST_UNITS = 30,
    EST_MAX_PIECES = (EST_UNITS + 1) * (EST_UNITS + 1),
};

/* In PyTorch's layouts. */
typedef struct {
    float weight0[EST_UNITS], bias0[EST_UNITS];
    float weight1[EST_UNITS][EST_UNITS], bias1[EST_UNITS];
    float weight2[EST_UNITS], bias2;
} EstWeights;

/* K(z) = slope z + offset, from the end of the piece before. */
typedef struct {
    double end, slope, offset;
    uint32_t active[2]; /* a bit for each unit of the two layers that is above zero */
    double sum, moment; /* of d and d z, for the gradients d of the K(z) in it; callers add them */
} EstPiece;

/* It is exact from -1 to 1. The last piece has no end. */
typedef struct {
    EstWeights weights;
    size_t count;
    EstPiece pieces[EST_MAX_PIECES];
} EstKernel;

void est_kernel_set(EstKernel *kernel, const EstWeights *weights);

/* Turns the pieces' sums into the weights' gradient, and clears them. */
void est_kernel_gradient(EstKernel *kernel, EstWeights *gradient);

/* Draws weights, and fits them to the triangle that spans one bin on either side. */
void est_kernel_fit(EstKernel *kernel, int bins, uint64_t key);

#endif
