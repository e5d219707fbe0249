/* A band of an input as lists of its spikes, so that a convolution only sums rows of weights. */
#ifndef NN_KERNELS_SPIKE_LISTS_H
#define NN_KERNELS_SPIKE_LISTS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/isa.h"
#include "data/message.h"
#include "nn/geometry.h"

/* Some output rows of one sample, under a 3x3 filter. */
typedef struct {
    const Geometry *geometry;
    bool counts; /* the input is LOOM_COUNTS, not LOOM_SPIKES */
    int top, bottom;
    int slice;  /* output channels that are summed together, and so floats in a row of weights */
    bool int16; /* each float of the weights is two 16-bit integers, for two successive slices */

    /*
     * For each input row, the one above `top` first, each block and each bin: where in `entries`
     * each pixel begins, from the one left of the image to two beyond it. Three pixels side by
     * side, all that a row of the filter sees, are then one run of entries.
     */
    uint32_t *starts;

    /* For each spike, ((x + 1) * inputs + channel) * slice. A count of n stands n times. */
    uint32_t *entries;

    /* Room for one slice's sums, if the band is taken in parts. */
    float *partial_sums;
} Band;

static inline int band_input_rows(const Band *band)
{
    return (band->bottom - 1 - band->top) * band->geometry->stride + 3;
}

static inline size_t band_line_starts(const Band *band)
{
    return (size_t)band->geometry->width + 3;
}

static inline size_t input_cell_bytes(const Geometry *geometry, bool counts)
{
    return counts ? (size_t)geometry->inputs : spike_words(geometry->inputs) * sizeof(uint16_t);
}

static inline size_t input_row_bytes(const Geometry *geometry, bool counts)
{
    return (size_t)geometry->width * geometry->bins * input_cell_bytes(geometry, counts);
}

/* A block is the channels in eight bytes of the input. */
static inline int band_blocks(const Band *band)
{
    return (int)(input_cell_bytes(band->geometry, band->counts) + 7) / 8;
}

/* Whether a slice's weights overflow the first-level cache, and so are taken part by part. */
static inline bool band_in_parts(const Band *band)
{
    return band_blocks(band) > 1 || fan_in(band->geometry) * band->slice * sizeof(float) > 1 << 16;
}

/* `sample` holds counts or packed spikes. */
typedef struct {
    /* The entries to make room for. */
    size_t (*count)(const Band *band, const void *sample);
    void (*list)(const Band *band, const void *sample);
} SpikeListKernels;

DECLARE_KERNELS(SpikeListKernels, spike_lists);

#endif
