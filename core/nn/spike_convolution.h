/* A 3x3 convolution of spikes or counts, whose cost follows their number. */
#ifndef NN_SPIKE_CONVOLUTION_H
#define NN_SPIKE_CONVOLUTION_H

#include "base/memory.h"
#include "nn/kernels/channelwise.h"
#include "nn/kernels/spike_convolution.h"

/* Set the first two and zero the rest. */
typedef struct {
    Geometry geometry;
    bool counts; /* the input is LOOM_COUNTS, not LOOM_SPIKES */
    bool int16;  /* see spike_convolution_prepare_int16() */
    Workspace weights, partial_gradients;
} SpikeConvolution;

/* Copies weights in PyTorch's layout. Call it again when they change. */
bool spike_convolution_prepare(SpikeConvolution *convolution, const float *weights,
                               LoomError *error);

/*
 * Does that, for spike_convolution_fire() alone, but rounds the weights to 16-bit integers where
 * that pays. Each channel's are so large that its sum just cannot overflow, and its value in
 * `scale` is multiplied by what one of their units is worth.
 */
bool spike_convolution_prepare_int16(SpikeConvolution *convolution, const float *weights,
                                     float *scale, LoomError *error);

/* These two run the kernels of the same names over a batch. */
bool spike_convolution_fire(const SpikeConvolution *convolution, size_t samples, const void *input,
                            const Neurons *neurons, float *membranes, uint16_t *spikes,
                            LoomError *error);

bool spike_convolution_sum(const SpikeConvolution *convolution, size_t samples, const void *input,
                           float *sums, LoomError *error);

/*
 * Takes `gradient` back through the norm, in place, and adds to `weight_gradient`, which has
 * PyTorch's layout, unless that is NULL.
 */
bool spike_convolution_backward(SpikeConvolution *convolution, size_t samples, const void *input,
                                const Blend *blend, const float *sums, float *gradient,
                                float *weight_gradient, LoomError *error);

void spike_convolution_free(SpikeConvolution *convolution);

#endif
