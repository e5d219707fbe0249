/*
 * The bridge from spikes to dense features: spatial and temporal attention (SAT) merges the bins,
 * event-rate spatial attention (ERS) gates the result, and a 1x1 convolution mixes the channels.
 */
#ifndef NN_BRIDGE_H
#define NN_BRIDGE_H

#include <evloom/spiking.h>

#include "nn/parameters.h"

typedef struct {
    int width, height, bins, channels;
    LoomBridgeVariant variant;
    bool bfloat16; /* as in Convolution; without gradients, also for the deformable one */
    bool gets_gradients;
    ParameterSource parameters;
    bool starts_averaging; /* fresh weights blur and add up the spikes, unlike the authors' */
} BridgeSpec;

typedef struct Bridge Bridge;

/* Declares the parameters that the variant has. */
Bridge *bridge_new(const BridgeSpec *spec, LoomError *error);

/* Copies what it needs of the parameters. Call it again when those change. */
bool bridge_prepare(Bridge *bridge, LoomError *error);

typedef struct {
    size_t samples;
    const uint16_t *spikes;
    void *saved; /* aligned, of bridge_saved_bytes(); NULL if no gradient will come */
} BridgePass;

size_t bridge_saved_bytes(const Bridge *bridge, size_t samples);

bool bridge_forward(Bridge *bridge, const BridgePass *pass, float *output, LoomError *error);

/* Adds to the parameters' gradients, and sets `spike_gradient` unless that is NULL. */
bool bridge_backward(Bridge *bridge, const BridgePass *pass, const float *output_gradient,
                     float *spike_gradient, LoomError *error);

/* NULL is harmless. */
void bridge_free(Bridge *bridge);

#endif
