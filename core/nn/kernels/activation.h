/* Activations and their slopes, on vectors. */
#ifndef NN_KERNELS_ACTIVATION_H
#define NN_KERNELS_ACTIVATION_H

#include "base/vector.h"
#include "nn/kernels/channelwise.h"

INLINE Floats activated(Activation activation, Floats x)
{
    if (activation == ACTIVATION_RELU)
        return larger(splat(0), x);
    return activation == ACTIVATION_SILU ? x * sigmoid(x) : x;
}

INLINE Floats activation_slope(Activation activation, Floats x)
{
    if (activation == ACTIVATION_RELU)
        return choose(x > 0, splat(1), splat(0));
    if (activation == ACTIVATION_SILU) {
        Floats gate = sigmoid(x);
        return gate * (1 + x * (1 - gate));
    }
    return splat(1);
}

INLINE Floats load_or(const float *values, int channel, int count, float fallback)
{
    return values ? load_some(values + channel, count) : splat(fallback);
}

#endif
