/* Integrate-and-fire neurons; evloom/spiking.h has their formulas. */
#ifndef NN_KERNELS_NEURON_H
#define NN_KERNELS_NEURON_H

#include <evloom/spiking.h>

#include "base/isa.h"

enum {
    NEURON_MAX_BINS = 64
};

/* A neuron's current is its convolution's sum * scale + shift. */
typedef struct {
    int bins, channels;
    const float *scale, *shift;
    float rate;  /* the share of the way to the current that the membrane goes in a step */
    float leak;  /* 1, or 0 for a membrane that only adds up */
    float decay; /* of the adaptation, in a step */
    LoomNeuron neuron;
} Neurons;

/* The hybrid detector's own, which the convolution's kernel can step as it goes. */
static inline bool neurons_are_plain(const Neurons *neurons)
{
    const LoomNeuron *own = &neurons->neuron;
    return own->model <= LOOM_LIF && own->threshold == 1 && !own->soft_reset;
}

/*
 * Arrays are [pixel][bin][channel]. Without `membranes`, a neuron starts at rest and steps along
 * the bins. With them, each bin has its own, which takes one step.
 */
typedef struct {
    size_t pixels;
    const float *sums;
    const float *membranes; /* before the step */
    const float *spike_gradient;
    float *membrane_gradient; /* after the step on entry, before it on return */
    float *gradient;          /* set: the currents' */
    const float *means;
    float *gradient_sums; /* set, as by ChannelwiseKernels.activate_backward */
} NeuronGradients;

typedef struct {
    void (*fire)(const Neurons *neurons, size_t pixels, const float *sums, float *membranes,
                 uint16_t *spikes);
    /* Returns the gradient of the rate. */
    float (*backward)(const Neurons *neurons, const NeuronGradients *data);
} NeuronKernels;

DECLARE_KERNELS(NeuronKernels, neuron);

#endif
