/* From floats to unsigned bytes: byte = round(x * factor) + zero. They read whole vectors. */
#ifndef NN_KERNELS_QUANTISE_H
#define NN_KERNELS_QUANTISE_H

#include <stddef.h>
#include <stdint.h>

#include "nn/kernels/channelwise.h"

typedef struct {
    float factor;
    int zero;
} Quantiser;

/* For each of a convolution's outputs. */
typedef struct {
    float *units;  /* the worth of one of its weights' levels */
    float *levels; /* the sum of those levels */
    float *biases; /* what to add to its real sum */
} WeightTerms;

typedef struct {
    /* The one whose 256 levels span these values and 0. Its factor is NaN unless all are finite. */
    Quantiser (*fit)(size_t count, const float *x);
    /* It may write 15 bytes past the end. */
    void (*quantise)(Quantiser quantiser, size_t count, const float *x, uint8_t *bytes);
    /* Makes an epilogue of real sums into one of sums of levels, whose terms it puts in `room`. */
    void (*fold)(Quantiser quantiser, int outputs, WeightTerms weights, Epilogue *epilogue,
                 float *room);
} QuantiseKernels;

DECLARE_KERNELS(QuantiseKernels, quantise);

#endif
