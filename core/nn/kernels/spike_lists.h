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
    int top, bottom;
    int slice; /* output channels that are summed together, and so floats in a row of weights */

    /*
     * For each input row, the one above `top` first, and each bin: where in `entries` each pixel
     * begins, from the one left of the image to two beyond it. Three pixels side by side, all that
     * a row of the filter sees, are then one run of entries.
     */
    uint32_t *starts;

    /* For each spike, ((x + 1) * inputs + channel) * slice. A count of n stands n times. */
    uint32_t *entries;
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

/* `sample` holds counts or packed spikes. */
typedef struct {
    /* The entries to make room for. */
    size_t (*count)(const Band *band, const void *sample, bool counts);
    void (*list)(const Band *band, const void *sample, bool counts);
} SpikeListKernels;

DECLARE_KERNELS(SpikeListKernels, spike_lists);

#endif
