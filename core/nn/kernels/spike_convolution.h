/*
 * A 3x3 convolution driven by its input's spikes. Output channels are taken a slice at a time, so
 * that the sums stay in registers and the slice's weights in the second-level cache.
 */
#ifndef NN_KERNELS_SPIKE_CONVOLUTION_H
#define NN_KERNELS_SPIKE_CONVOLUTION_H

#include "nn/kernels/channelwise.h"
#include "nn/kernels/neuron.h"
#include "nn/kernels/spike_lists.h"

/* Weights are [slice][y][x][input][channel in the slice]. The other arrays begin at the band. */
typedef struct {
    int (*slice_for)(int outputs);

    /* Steps the neurons as NeuronKernels.fire does, without ever storing a sum. */
    void (*fire)(const Band *band, const float *weights, const Neurons *neurons, float *membranes,
                 uint16_t *spikes);

    void (*sum)(const Band *band, const float *weights, float *sums);

    /* Takes `gradient` back through the norm, in place, and adds to the weights', unless NULL. */
    void (*backward)(const Band *band, const Blend *blend, const float *sums, float *gradient,
                     float *weight_gradient);
} SpikeConvolutionKernels;

DECLARE_KERNELS(SpikeConvolutionKernels, spike_convolution);

#endif
