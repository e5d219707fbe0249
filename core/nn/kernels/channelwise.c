/*
 * Rows are taken in strips, one vector of channels at a time: the coefficients then stay in
 * registers, and memory is still read nearly in order.
 */
#include "nn/kernels/channelwise.h"

#include "base/numbers.h"
#include "nn/kernels/activation.h"
#include "nn/kernels/bfloat.h"

enum {
    STRIP_ROWS = 32
};

typedef struct {
    size_t first, end, pitch; /* in floats */
    int channel, lanes;
    bool bfloat16;
    float *rounded;
} Strip;

INLINE Strip strip_at(Rows rows, size_t row, int channel)
{
    return (Strip){row * rows.pitch + channel,
                   MIN(row + STRIP_ROWS, rows.count) * rows.pitch,
                   rows.pitch,
                   channel,
                   rows.channels - channel,
                   false,
                   NULL};
}

INLINE Strip full_strip(Strip strip, bool bfloat16, float *rounded)
{
    strip.lanes = LANES;
    strip.bfloat16 = bfloat16;
    strip.rounded = rounded;
    return strip;
}

/* A masked load waits for any masked store that it overlaps, as the next row's would. */
INLINE Strip half_strip(Strip strip)
{
    strip.lanes = LANES / 2;
    return strip;
}

/* Calls work(strip, ...), in a copy of its own where the strip fills its vectors. */
#define FOR_STRIPS(rows, work, ...)                                                                \
    for (size_t row = 0; row < (rows).count; row += STRIP_ROWS)                                    \
        for (int channel = 0; channel < (rows).channels; channel += LANES) {                       \
            Strip strip = strip_at(rows, row, channel);                                            \
            if (HAS_BFLOAT16 && (rows).bfloat16 && (rows).rounded)                                 \
                work(full_strip(strip, true, (rows).rounded), __VA_ARGS__);                        \
            else if (HAS_BFLOAT16 && (rows).bfloat16)                                              \
                work(full_strip(strip, true, NULL), __VA_ARGS__);                                  \
            else if (strip.lanes >= LANES)                                                         \
                work(full_strip(strip, false, NULL), __VA_ARGS__);                                 \
            else if (LANES == 16 && strip.lanes == LANES / 2)                                      \
                work(half_strip(strip), __VA_ARGS__);                                              \
            else                                                                                   \
                work(strip, __VA_ARGS__);                                                          \
        }

/* Also asks for the same place in the next strip. */
INLINE Floats fetch(Strip strip, const float *values, size_t at)
{
    prefetch(values, (at + STRIP_ROWS * strip.pitch) >> strip.bfloat16);
    return strip.bfloat16 ? load_bfloat16(values, at) : load_some(values + at, strip.lanes);
}

INLINE void put(Strip strip, float *to, size_t at, Floats values)
{
    if (strip.rounded)
        store_bfloat16(strip.rounded, at, values);
    else
        store_some(to + at, values, strip.lanes);
}

INLINE void finish_strip(Strip strip, bool hinge, Finish finish, const float *x, float *y)
{
    Floats scale = load_or(finish.epilogue.scale, strip.channel, strip.lanes, 1);
    Floats shift = load_or(finish.epilogue.shift, strip.channel, strip.lanes, 0);
    LoomActivation activation = finish.epilogue.activation;
    for (size_t at = strip.first; at < strip.end; at += strip.pitch) {
        Floats value = fetch(strip, x, at) * scale + shift;
        value = hinge ? hinged(leak_of(activation), value) : activated(activation, value);
        if (hinge && finish.addend)
            value = hinged(leak_of(finish.after), value + fetch(strip, finish.addend, at));
        put(strip, y, at, value);
    }
}

static void finish(Rows rows, const Finish *finish, const float *x, float *y)
{
    Finish local = *finish;
    if (!is_hinge(local.epilogue.activation))
        FOR_STRIPS(rows, finish_strip, false, local, x, y)
    else if (local.addend)
        FOR_STRIPS(rows, finish_strip, true, local, x, y)
    else
        FOR_STRIPS(rows, finish_strip, true, (Finish){.epilogue = local.epilogue}, x, y)
}

static void activate(Rows rows, const Epilogue *epilogue, const float *x, float *y)
{
    finish(rows, &(Finish){.epilogue = *epilogue}, x, y);
}

static void hinge_backward(size_t count, LoomActivation hinge, const float *y, float *gradient)
{
    for (size_t at = 0; at < count; at += LANES) {
        int left = (int)MIN(count - at, LANES);
        store_some(gradient + at,
                   back_through_hinge(leak_of(hinge), load_some(y + at, left),
                                      load_some(gradient + at, left)),
                   left);
    }
}

typedef struct {
    Epilogue epilogue;
    const float *x, *mean;
    float *gradient, *sums, *weighted_sums;
} Backward;

INLINE void backward_strip(Strip strip, bool hinge, Backward pass)
{
    Floats scale = load_or(pass.epilogue.scale, strip.channel, strip.lanes, 1);
    Floats shift = load_or(pass.epilogue.shift, strip.channel, strip.lanes, 0);
    Floats centre = load_or(pass.mean, strip.channel, strip.lanes, 0);
    LoomActivation activation = pass.epilogue.activation;
    Floats sum = {0};
    Floats weighted_sum = {0};
    for (size_t at = strip.first; at < strip.end; at += strip.pitch) {
        Floats value = fetch(strip, pass.x, at);
        Floats passed = strip.bfloat16 ? load(pass.gradient + at) : fetch(strip, pass.gradient, at);
        passed = hinge ? back_through_hinge(leak_of(activation), value * scale + shift, passed)
                       : passed * activation_slope(activation, value * scale + shift);
        put(strip, pass.gradient, at, passed);
        sum += passed;
        weighted_sum += passed * (value - centre);
    }
    add_to(pass.sums + strip.channel, sum, strip.lanes);
    add_to(pass.weighted_sums + strip.channel, weighted_sum, strip.lanes);
}

static void activate_backward(Rows rows, const Epilogue *epilogue, const float *x,
                              const float *mean, float *gradient, float *sums)
{
    Backward pass = {*epilogue, x, mean, gradient, sums, sums + rows.channels};
    memset(sums, 0, 2 * sizeof *sums * rows.channels);
    if (is_hinge(epilogue->activation))
        FOR_STRIPS(rows, backward_strip, true, pass)
    else
        FOR_STRIPS(rows, backward_strip, false, pass)
}

INLINE void sum_strip(Strip strip, const float *x, float *sums)
{
    Floats sum = {0};
    for (size_t at = strip.first; at < strip.end; at += strip.pitch)
        sum += fetch(strip, x, at);
    add_to(sums + strip.channel, sum, strip.lanes);
}

INLINE void square_strip(Strip strip, const float *x, const float *means, float *squares)
{
    Floats mean = load_some(means + strip.channel, strip.lanes);
    Floats sum = {0};
    for (size_t at = strip.first; at < strip.end; at += strip.pitch) {
        Floats distance = load_some(x + at, strip.lanes) - mean;
        sum += distance * distance;
    }
    add_to(squares + strip.channel, sum, strip.lanes);
}

/* One pass, about the first row, loses far less than bfloat16 does. */
static void measure_and_round(Rows rows, const float *x, float *moments)
{
    for (int channel = 0; channel < rows.channels; channel += LANES) {
        Floats origin = load(x + channel), sum = {0}, squares = {0};
        for (size_t at = channel; at < rows.count * rows.pitch; at += rows.pitch) {
            Floats value = load(x + at), distance = value - origin;
            store_bfloat16(rows.rounded, at, value);
            sum += distance;
            squares += distance * distance;
        }
        Floats mean = sum / (float)rows.count;
        store(moments + channel, origin + mean);
        store(moments + rows.channels + channel, squares - sum * mean);
    }
}

static void measure(Rows rows, const float *x, float *moments)
{
    if (HAS_BFLOAT16 && rows.rounded) {
        measure_and_round(rows, x, moments);
        return;
    }
    memset(moments, 0, 2 * sizeof *moments * rows.channels);
    FOR_STRIPS(rows, sum_strip, x, moments)
    for (int channel = 0; channel < rows.channels; channel++)
        moments[channel] /= (float)rows.count;
    FOR_STRIPS(rows, square_strip, x, moments, moments + rows.channels)
}

INLINE void blend_strip(Strip strip, Blend blend, const float *x, const float *gradient,
                        float *result)
{
    Floats of_gradient = load_some(blend.of_gradient + strip.channel, strip.lanes);
    Floats of_value = load_some(blend.of_value + strip.channel, strip.lanes);
    Floats constant = load_some(blend.constant + strip.channel, strip.lanes);
    for (size_t at = strip.first; at < strip.end; at += strip.pitch) {
        Floats sum = fetch(strip, x, at) * of_value + constant;
        store_some(result + at, sum + fetch(strip, gradient, at) * of_gradient, strip.lanes);
    }
}

static void blend(Rows rows, const Blend *blend, const float *x, const float *gradient,
                  float *result)
{
    Blend local = *blend;
    FOR_STRIPS(rows, blend_strip, local, x, gradient, result)
}

static void add(size_t count, const float *restrict from, float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] += from[i];
}

static void round_to_bfloat16(size_t count, const float *from, float *to)
{
    size_t at = 0;
    for (; at + LANES < count; at += 2 * (size_t)LANES)
        store(to + at / 2, joined(load(from + at), load(from + at + LANES)));
    if (at < count)
        store_bfloat16(to, at, load(from + at));
}

const ChannelwiseKernels KERNELS(channelwise) = {
    activate, finish, hinge_backward, activate_backward, measure, blend, add, round_to_bfloat16};
