/* One image times a factor for each channel, and the gradients of both. */
#ifndef NN_KERNELS_SCALING_H
#define NN_KERNELS_SCALING_H

#include <stddef.h>

#include "base/isa.h"

typedef struct {
    size_t pixels, channels;
    const float *input, *factors;
} Scaling;

typedef struct {
    void (*forward)(Scaling scaling, float *output);
    /* Adds to both gradients. */
    void (*backward)(Scaling scaling, const float *output_gradient, float *input_gradient,
                     float *factor_gradient);
} ScalingKernels;

DECLARE_KERNELS(ScalingKernels, scaling);

#endif
