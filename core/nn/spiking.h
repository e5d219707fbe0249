/* The SNN block: a convolution, a batch norm and integrate-and-fire neurons. */
#ifndef NN_SPIKING_H
#define NN_SPIKING_H

#include "nn/convolution.h"
#include "nn/network.h"
#include "nn/norm.h"
#include "nn/spike_convolution.h"

typedef struct {
    Geometry geometry;
    const char *name; /* before its parameters' */
    LoomNeuron neuron;
    int weight_bits; /* see LoomSpikingBlock */
    bool counts;     /* its input is LOOM_COUNTS, not LOOM_SPIKES */
    bool per_bin;    /* each bin's neuron steps once a pass, instead of one neuron along the bins */
    bool gets_gradients;
    bool int16; /* weights may be 16-bit integers; then there is only MODE_INFER */
    ParameterSource parameters;
} SpikingSpec;

typedef struct Spiking Spiking;

/* Declares the parameters of loom_spiking_block(). */
Spiking *spiking_new(const SpikingSpec *spec, LoomError *error);

/* Copies what it needs of the parameters. Call it again when those change. */
bool spiking_prepare(Spiking *self, LoomError *error);

typedef struct {
    Mode mode;
    size_t samples;
    bool reset;
    const void *input;
    void *saved; /* of spiking_saved_bytes(), unless it is MODE_INFER */
} SpikingPass;

size_t spiking_saved_bytes(const Spiking *self, size_t samples);

bool spiking_forward(Spiking *self, const SpikingPass *pass, uint16_t *spikes, LoomError *error);

/* For the latest pass first. It sets `input_gradient` unless that is NULL. */
bool spiking_backward(Spiking *self, const SpikingPass *pass, const float *spike_gradient,
                      float *input_gradient, LoomError *error);

/* NULL is harmless. */
void spiking_free(Spiking *self);

#endif
