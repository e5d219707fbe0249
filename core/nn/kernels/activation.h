/* Activations and their slopes, on vectors. */
#ifndef NN_KERNELS_ACTIVATION_H
#define NN_KERNELS_ACTIVATION_H

#include "base/vector.h"
#include "nn/kernels/channelwise.h"

#define LEAK 0.1F

/* A hinge's slope below zero. */
INLINE float leak_of(LoomActivation hinge)
{
    return hinge == LOOM_IDENTITY ? 1 : hinge == LOOM_LEAKY ? LEAK : 0;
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

/* Within 2e-7, by formula 7.1.26 of Abramowitz and Stegun. */
INLINE Floats error_function(Floats x)
{
    Floats t = 1 / (1 + 0.3275911F * larger(-x, x));
    Floats series = (((1.061405429F * t - 1.453152027F) * t + 1.421413741F) * t - 0.284496736F) * t;
    Floats size = 1 - (series + 0.254829592F) * t * exponential(-x * x);
    return choose(x < 0, -size, size);
}

INLINE Floats hard_sigmoid(Floats x)
{
    return smaller(splat(1), larger(splat(0), x * (1.0F / 6) + 0.5F));
}

/* The normal distribution's, below x. */
INLINE Floats normal_mass(Floats x)
{
    return 0.5F + 0.5F * error_function(x * 0.707106781F);
}

/* e^-x is a polynomial of the fraction in its power of 2, within 2e-7. */
INLINE Floats silu(Floats x)
{
    Floats power = x * -1.44269504F;
#if defined(__AVX512F__)
    Floats rest = _mm512_reduce_ps(power, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    Floats square = rest * rest;
    Floats high =
        (rest * 1.8775767e-3F + 8.9893397e-3F) * square + (rest * 5.5826318e-2F + 0.24015361F);
    return x / (1 + _mm512_scalef_ps(high * square + (rest * 0.69315308F + 0.99999994F), power));
#else
    const float rounder = 0x1.8p23F + 127; /* which leaves an exponent in the lowest bits */
    power = smaller(splat(115), larger(splat(-115), power));
    Floats shifted = power + rounder, rest = power - (shifted - rounder), square = rest * rest;
    Floats high =
        (rest * 1.3276472e-3F + 9.6755413e-3F) * square + (rest * 5.5507133e-2F + 0.2402212F);
    return x / (1 + (high * square + (rest * 0.69314697F + 1.0000001F)) *
                        (Floats)((Words)shifted << 23));
#endif
}

INLINE Floats activated(LoomActivation activation, Floats x)
{
    switch (activation) {
    case LOOM_SILU:
        return silu(x);
    case LOOM_MISH:
        return x * mish_gate(x);
    case LOOM_LOGISTIC:
        return sigmoid(x);
    case LOOM_RELU6:
        return smaller(splat(6), larger(splat(0), x));
    case LOOM_HARD_SWISH:
        return x * hard_sigmoid(x);
    case LOOM_HARD_SIGMOID:
        return hard_sigmoid(x);
    case LOOM_TANH:
        return 2 * sigmoid(2 * x) - 1;
    case LOOM_GELU:
        return x * normal_mass(x);
    default:
        return hinged(leak_of(activation), x);
    }
}

INLINE void activate_run_as(LoomActivation activation, ptrdiff_t count, float *values)
{
    for (; count >= LANES; count -= LANES, values += LANES)
        store(values, activated(activation, load(values)));
    if (count)
        store_some(values, activated(activation, load_some(values, (int)count)), (int)count);
}

/* In place. The commonest have loops of their own, which keep their constants in registers. */
INLINE void activate_run(LoomActivation activation, ptrdiff_t count, float *values)
{
    if (activation == LOOM_SILU)
        activate_run_as(LOOM_SILU, count, values);
    else if (activation == LOOM_HARD_SWISH)
        activate_run_as(LOOM_HARD_SWISH, count, values);
    else
        activate_run_as(activation, count, values);
}

/* Of an activation that is no hinge. */
INLINE Floats activation_slope(LoomActivation activation, Floats x)
{
    if (activation == LOOM_RELU6)
        return choose((x > 0) & (x < 6), splat(1), splat(0));
    if (activation == LOOM_HARD_SIGMOID || activation == LOOM_HARD_SWISH) {
        Floats slope = choose((x > -3) & (x < 3), splat(1.0F / 6), splat(0));
        return activation == LOOM_HARD_SIGMOID ? slope : hard_sigmoid(x) + x * slope;
    }
    if (activation == LOOM_GELU)
        return normal_mass(x) + x * 0.398942280F * exponential(-0.5F * x * x);
    Floats logistic = sigmoid(activation == LOOM_TANH ? 2 * x : x);
    if (activation == LOOM_MISH) {
        Floats gate = mish_gate(x);
        return gate + x * logistic * (1 - gate * gate);
    }
    if (activation == LOOM_SILU)
        return logistic * (1 + x * (1 - logistic));
    return (activation == LOOM_TANH ? 4.0F : 1.0F) * logistic * (1 - logistic);
}

INLINE Floats load_or(const float *values, int channel, int count, float fallback)
{
    return values ? load_some(values + channel, count) : splat(fallback);
}

#endif
