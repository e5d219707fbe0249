/* The bridge as its paper has it, in plain loops and double precision. */
#ifndef TESTS_PLAIN_BRIDGE_H
#define TESTS_PLAIN_BRIDGE_H

#include <math.h>

#include "base/memory.h"
#include "nn/bridge.h"
#include "support/suite.h"

typedef enum {
    READOUT,
    OFFSETS,
    DEFORM,
    QUERY,
    KEY,
    VALUE,
    MERGE,
    MIX,
    CONVOLUTIONS
} PlainLayer;

typedef struct {
    BridgeSpec spec;
    size_t samples;
    double *weight[CONVOLUTIONS], *bias[CONVOLUTIONS];
    double *spikes; /* [sample][pixel][bin][channel] */
    double *output; /* [sample][pixel][channel] */
    Arena arena;    /* for one pass */
} PlainBridge;

static int plain_pixels(const PlainBridge *plain)
{
    return plain->spec.width * plain->spec.height;
}

static double *plain_images(PlainBridge *plain, int count)
{
    LoomError error;
    double *images =
        arena_alloc(&plain->arena, sizeof(double) * count * plain_pixels(plain), &error);
    MUST(images);
    return images;
}

static double plain_pixel(const PlainBridge *plain, const double *image, double y, double x)
{
    bool inside = y >= 0 && y < plain->spec.height && x >= 0 && x < plain->spec.width;
    return inside ? image[(int)y * plain->spec.width + (int)x] : 0;
}

static double plain_sample(const PlainBridge *plain, const double *image, double y, double x)
{
    double top = floor(y), left = floor(x), a = y - top, b = x - left;
    return (1 - a) * (1 - b) * plain_pixel(plain, image, top, left) +
           (1 - a) * b * plain_pixel(plain, image, top, left + 1) +
           a * (1 - b) * plain_pixel(plain, image, top + 1, left) +
           a * b * plain_pixel(plain, image, top + 1, left + 1);
}

typedef struct {
    int inputs, outputs, size, groups;
    const double *offsets; /* or NULL */
} PlainFilter;

static double plain_tap(const PlainBridge *plain, PlainFilter filter, const double *image, int at,
                        int tap)
{
    int pixels = plain_pixels(plain);
    int y = at / plain->spec.width + tap / filter.size - filter.size / 2;
    int x = at % plain->spec.width + tap % filter.size - filter.size / 2;
    if (!filter.offsets)
        return plain_pixel(plain, image, y, x);
    return plain_sample(plain, image, y + filter.offsets[2 * tap * pixels + at],
                        x + filter.offsets[(2 * tap + 1) * pixels + at]);
}

static double *plain_convolve(PlainBridge *plain, PlainLayer layer, PlainFilter filter,
                              const double *input)
{
    int pixels = plain_pixels(plain), taps = filter.size * filter.size;
    int seen = filter.inputs / filter.groups;
    double *output = plain_images(plain, filter.outputs);
    for (int out = 0; out < filter.outputs; out++) {
        const double *group = input + out / (filter.outputs / filter.groups) * seen * pixels;
        const double *weight = plain->weight[layer] + out * seen * taps;
        for (int at = 0; at < pixels; at++) {
            double sum = plain->bias[layer][out];
            for (int in = 0; in < seen; in++)
                for (int tap = 0; tap < taps; tap++)
                    sum += weight[in * taps + tap] *
                           plain_tap(plain, filter, group + in * pixels, at, tap);
            output[out * pixels + at] = sum;
        }
    }
    return output;
}

static double *plain_attend(PlainBridge *plain, const double *z)
{
    int pixels = plain_pixels(plain), bins = plain->spec.bins;
    PlainFilter filter = {bins, bins, 1, 1, NULL};
    const double *query = plain_convolve(plain, QUERY, filter, z);
    const double *key = plain_convolve(plain, KEY, filter, z);
    const double *value = plain_convolve(plain, VALUE, filter, z);
    double *attended = plain_images(plain, bins);
    for (int s = 0; s < bins; s++) {
        double scores[50] = {0}, most = -INFINITY, total = 0;
        for (int t = 0; t < bins; t++) {
            for (int at = 0; at < pixels; at++)
                scores[t] += query[s * pixels + at] * key[t * pixels + at];
            most = fmax(most, scores[t]);
        }
        for (int t = 0; t < bins; t++)
            total += scores[t] = exp(scores[t] - most);
        for (int t = 0; t < bins; t++)
            for (int at = 0; at < pixels; at++)
                attended[t * pixels + at] += scores[t] / total * value[s * pixels + at];
    }
    return attended;
}

static void plain_norm_and_relu(double *image, int pixels)
{
    double mean = 0, variance = 0;
    for (int at = 0; at < pixels; at++)
        mean += image[at] / pixels;
    for (int at = 0; at < pixels; at++)
        variance += (image[at] - mean) * (image[at] - mean) / pixels;
    for (int at = 0; at < pixels; at++)
        image[at] = fmax((image[at] - mean) / sqrt(variance + 1e-5), 0);
}

static const double *plain_sat(PlainBridge *plain, const double *spikes)
{
    int pixels = plain_pixels(plain), bins = plain->spec.bins;
    const double *p = plain_convolve(plain, READOUT, (PlainFilter){bins, bins, 3, 1, NULL}, spikes);
    const double *offsets = NULL;
    if (plain->spec.variant != LOOM_BRIDGE_PLAIN_CONVOLUTION)
        offsets = plain_convolve(plain, OFFSETS, (PlainFilter){bins, 50, 5, bins, NULL}, p);
    double *z = plain_convolve(plain, DEFORM, (PlainFilter){bins, bins, 5, bins, offsets}, p);
    for (int i = 0; i < bins * pixels; i++)
        z[i] = fmax(z[i], 0);
    if (plain->spec.variant != LOOM_BRIDGE_NO_ATTENTION)
        z = plain_attend(plain, z);
    double *merged = plain_convolve(plain, MERGE, (PlainFilter){bins, 1, 1, 1, NULL}, z);
    plain_norm_and_relu(merged, pixels);
    return merged;
}

/* One channel of one sample, up to the mixing. `from` is its first spike. */
static void plain_channel(PlainBridge *plain, const double *from, double *result)
{
    int pixels = plain_pixels(plain), bins = plain->spec.bins;
    double *spikes = plain_images(plain, bins);
    for (int at = 0; at < pixels; at++)
        for (int bin = 0; bin < bins; bin++)
            result[at] += spikes[bin * pixels + at] =
                from[(at * bins + bin) * plain->spec.channels];
    if (plain->spec.variant == LOOM_BRIDGE_NONE)
        return;
    const double *merged = plain_sat(plain, spikes);
    for (int at = 0; at < pixels; at++)
        result[at] =
            merged[at] / (plain->spec.variant == LOOM_BRIDGE_NO_ERS ? 1 : 1 + exp(-result[at]));
}

static void plain_bridge(PlainBridge *plain)
{
    int pixels = plain_pixels(plain), channels = plain->spec.channels;
    for (size_t sample = 0; sample < plain->samples; sample++) {
        size_t start = sample * pixels * channels;
        double *images = plain_images(plain, channels);
        for (int channel = 0; channel < channels; channel++)
            plain_channel(plain, plain->spikes + start * plain->spec.bins + channel,
                          images + channel * pixels);
        if (plain->spec.variant != LOOM_BRIDGE_NONE) {
            images =
                plain_convolve(plain, MIX, (PlainFilter){channels, channels, 1, 1, NULL}, images);
            for (int channel = 0; channel < channels; channel++)
                plain_norm_and_relu(images + channel * pixels, pixels);
        }
        for (int i = 0; i < pixels * channels; i++)
            plain->output[start + i] = images[i % channels * pixels + i / channels];
        arena_free(&plain->arena);
    }
}

#endif
