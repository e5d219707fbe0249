/* A convolution of each channel alone, over one image. */
#ifndef NN_KERNELS_DEPTHWISE_H
#define NN_KERNELS_DEPTHWISE_H

#include "base/isa.h"
#include "nn/geometry.h"

/* Filters are [y][x][channel], followed by the biases. The geometry has one input to each output.
 */
typedef struct {
    void (*forward)(const Geometry *geometry, const float *filters, const float *input,
                    float *output);
    /* Adds to both gradients. */
    void (*backward)(const Geometry *geometry, const float *filters, const float *input,
                     const float *output_gradient, float *input_gradient, float *filter_gradient);
} DepthwiseKernels;

DECLARE_KERNELS(DepthwiseKernels, depthwise);

#endif
