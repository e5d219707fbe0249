/*
 * A 3x3 convolution driven by its input's spikes. Output channels are taken a slice at a time, so
 * that the sums stay in registers.
 */
#ifndef NN_KERNELS_SPIKE_CONVOLUTION_H
#define NN_KERNELS_SPIKE_CONVOLUTION_H

#include "nn/kernels/neuron.h"
#include "nn/kernels/spike_lists.h"

/* Weights are [slice][y][x][input][channel in the slice]. The other arrays begin at the band. */
typedef struct {
    int (*slice_for)(int outputs);

    /* Steps the neurons as NeuronKernels.fire does, without ever storing a sum. */
    void (*fire)(const Band *band, const float *weights, const Neurons *neurons, float *membranes,
                 uint16_t *spikes);

    void (*sum)(const Band *band, const float *weights, float *sums);

    /* Adds to the weights' gradient, given the sums'. */
    void (*backward)(const Band *band, const float *gradient, float *weight_gradient);
} SpikeConvolutionKernels;

DECLARE_KERNELS(SpikeConvolutionKernels, spike_convolution);

#endif
