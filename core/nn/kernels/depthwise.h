/* A convolution of each channel alone, one row at a time. */
#ifndef NN_KERNELS_DEPTHWISE_H
#define NN_KERNELS_DEPTHWISE_H

#include "nn/kernels/channelwise.h"
#include "nn/kernels/foresight.h"
#include "nn/panels.h"

enum {
    DEPTHWISE_SCOUTS = 4
};

/* The geometry has one input to each output. Kernels may read 64 bytes past `padded`. */
typedef struct {
    const Geometry *geometry;
    const float *panels;
    const float *padded;
    size_t pitch;                     /* between its rows */
    Foresight next[DEPTHWISE_SCOUTS]; /* the second must be given */
} DepthwiseRow;

/* How many pixels before its own place in the output an input pixel's gradient may come from. */
static inline int depthwise_reach(const Geometry *geometry)
{
    return (geometry->size - 1) / geometry->stride;
}

typedef struct {
    /* `padded` is the input, from the first pixel that the output's row sees. */
    void (*forward)(DepthwiseRow row, const Epilogue *epilogue, float *output);

    /*
     * For row y of the input. `padded` is the output's gradient, from `reach` pixels left of row
     * (y + padding) / stride. Unless `input` is NULL, it also adds to the panels' gradient.
     */
    void (*backward)(DepthwiseRow row, int y, const float *input, bool accumulate,
                     float *input_gradient, float *panel_gradient);
} DepthwiseKernels;

DECLARE_KERNELS(DepthwiseKernels, depthwise);

#endif
