#include "nn/kernels/scaling.h"

static void forward(Scaling scaling, float *restrict output)
{
    for (size_t at = 0; at < scaling.pixels * scaling.channels; at += scaling.channels)
        for (size_t channel = 0; channel < scaling.channels; channel++)
            output[at + channel] = scaling.input[at + channel] * scaling.factors[channel];
}

static void backward(Scaling scaling, const float *output_gradient, float *input_gradient,
                     float *factor_gradient)
{
    for (size_t at = 0; at < scaling.pixels * scaling.channels; at += scaling.channels) {
        for (size_t channel = 0; channel < scaling.channels; channel++)
            input_gradient[at + channel] +=
                output_gradient[at + channel] * scaling.factors[channel];
        for (size_t channel = 0; channel < scaling.channels; channel++)
            factor_gradient[channel] += output_gradient[at + channel] * scaling.input[at + channel];
    }
}

const ScalingKernels KERNELS(scaling) = {.forward = forward, .backward = backward};
