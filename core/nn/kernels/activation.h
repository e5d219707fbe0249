/* Activations and their slopes, on vectors. */
#ifndef NN_KERNELS_ACTIVATION_H
#define NN_KERNELS_ACTIVATION_H

#include "base/vector.h"
#include "nn/kernels/channelwise.h"

#define LEAK 0.1F

/* A hinge's slope below zero. */
INLINE float leak_of(Activation hinge)
{
    return hinge == ACTIVATION_NONE ? 1 : hinge == ACTIVATION_LEAKY ? LEAK : 0;
}

INLINE Floats hinged(float leak, Floats x)
{
    return larger(leak * x, x);
}

/* `x` may be the hinge's input or its output. */
INLINE Floats back_through_hinge(float leak, Floats x, Floats gradient)
{
    return choose(x > 0, gradient, leak * gradient);
}

/* tanh(ln(1 + e^x)), which is 1 in floats long before the square overflows. */
INLINE Floats mish_gate(Floats x)
{
    Floats power = exponential(smaller(splat(20), x));
    Floats odds = power * (power + 2);
    return odds / (odds + 2);
}

INLINE Floats activated(Activation activation, Floats x)
{
    if (is_hinge(activation))
        return hinged(leak_of(activation), x);
    if (activation == ACTIVATION_MISH)
        return x * mish_gate(x);
    return activation == ACTIVATION_SILU ? x * sigmoid(x) : sigmoid(x);
}

/* Of an activation that is no hinge. */
INLINE Floats activation_slope(Activation activation, Floats x)
{
    Floats logistic = sigmoid(x);
    if (activation == ACTIVATION_MISH) {
        Floats gate = mish_gate(x);
        return gate + x * logistic * (1 - gate * gate);
    }
    return logistic * (activation == ACTIVATION_SILU ? 1 + x * (1 - logistic) : 1 - logistic);
}

INLINE Floats load_or(const float *values, int channel, int count, float fallback)
{
    return values ? load_some(values + channel, count) : splat(fallback);
}

#endif
