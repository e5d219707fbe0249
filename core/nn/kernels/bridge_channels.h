/* The bridge's work on channels-last tensors, and the way between those and planes. */
#ifndef NN_KERNELS_BRIDGE_CHANNELS_H
#define NN_KERNELS_BRIDGE_CHANNELS_H

#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"

/* The spikes of some pixels, as LOOM_SPIKES has them. */
typedef struct {
    const uint16_t *words;
    size_t pixels;
    int bins, channels;
} PackedSpikes;

/* A run of places in one plane for each channel, and the same pixels in a tensor. */
typedef struct {
    int channels;
    int places;           /* whole vectors */
    const int32_t *pixel; /* at each place, or -1 for none */
    float *planes;        /* the run's start in the first plane */
    size_t plane_pitch;
    float *tensor; /* pixel 0 */
    size_t pixel_pitch;
} Crossing;

typedef struct {
    /* Each channel's spikes, summed over the bins. */
    void (*count)(PackedSpikes spikes, float *counts);

    /* Multiplies by the sigmoid of those counts. `gated` may be `values`. */
    void (*gate)(PackedSpikes spikes, const float *values, float *gated);

    /* Takes the gradient back through the gate, and replaces the values by that of the counts. */
    void (*gate_backward)(PackedSpikes spikes, float *values, float *gradient);

    /* Adds `base`, [pixel][channel], on the way unless that is NULL. */
    void (*to_tensor)(Crossing crossing, const float *base);

    /* Places without a pixel get zeros. */
    void (*to_planes)(Crossing crossing);
} BridgeChannelKernels;

DECLARE_KERNELS(BridgeChannelKernels, bridge_channels);

#endif
