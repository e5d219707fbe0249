#include "nn/kernels/channelwise.h"

#include "nn/kernels/activation.h"

static void activate(Rows rows, const Epilogue *epilogue, const float *x, float *y)
{
    Epilogue local = *epilogue;
    for (size_t row = 0; row < rows.count; row++)
        for (int channel = 0; channel < rows.channels; channel += LANES) {
            int left = rows.channels - channel;
            size_t at = row * rows.pitch + channel;
            Floats value = load_some(x + at, left) * load_or(local.scale, channel, left, 1) +
                           load_or(local.shift, channel, left, 0);
            store_some(y + at, activated(local.activation, value), left);
        }
}

static void activate_backward(Rows rows, const Epilogue *epilogue, const float *x,
                              const float *mean, float *gradient, float *sums)
{
    Activation activation = epilogue->activation;
    for (int channel = 0; channel < rows.channels; channel += LANES) {
        int left = rows.channels - channel;
        Floats scale = load_or(epilogue->scale, channel, left, 1);
        Floats shift = load_or(epilogue->shift, channel, left, 0);
        Floats centre = load_or(mean, channel, left, 0);
        Floats sum = {0};
        Floats weighted_sum = {0};
        for (size_t at = channel; at < rows.count * rows.pitch; at += rows.pitch) {
            Floats value = load_some(x + at, left);
            Floats slope = activation_slope(activation, value * scale + shift);
            Floats passed = load_some(gradient + at, left) * slope;
            store_some(gradient + at, passed, left);
            sum += passed;
            weighted_sum += passed * (value - centre);
        }
        store_some(sums + channel, sum, left);
        store_some(sums + rows.channels + channel, weighted_sum, left);
    }
}

static void measure(Rows rows, const float *x, float *moments)
{
    for (int channel = 0; channel < rows.channels; channel += LANES) {
        int left = rows.channels - channel;
        Floats sum = {0};
        Floats squares = {0};
        for (size_t at = channel; at < rows.count * rows.pitch; at += rows.pitch)
            sum += load_some(x + at, left);
        Floats mean = sum / (float)rows.count;
        for (size_t at = channel; at < rows.count * rows.pitch; at += rows.pitch) {
            Floats distance = load_some(x + at, left) - mean;
            squares += distance * distance;
        }
        store_some(moments + channel, mean, left);
        store_some(moments + rows.channels + channel, squares, left);
    }
}

static void blend(Rows rows, const Blend *blend, const float *x, float *gradient)
{
    Blend local = *blend;
    for (size_t row = 0; row < rows.count; row++)
        for (int channel = 0; channel < rows.channels; channel += LANES) {
            int left = rows.channels - channel;
            size_t at = row * rows.pitch + channel;
            Floats sum = load_some(x + at, left) * load_some(local.of_value + channel, left) +
                         load_some(local.constant + channel, left);
            sum += load_some(gradient + at, left) * load_some(local.of_gradient + channel, left);
            store_some(gradient + at, sum, left);
        }
}

static void add(size_t count, const float *restrict from, float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] += from[i];
}

const ChannelwiseKernels KERNELS(channelwise) = {activate, activate_backward, measure, blend, add};
