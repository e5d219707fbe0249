/* The layers of evloom/network.h that take spikes. */
#ifndef EVLOOM_SPIKING_H
#define EVLOOM_SPIKING_H

#include <evloom/network.h>

#pragma GCC visibility push(default)

/* A step takes the membrane v, with the current x, to: */
typedef enum {
    LOOM_PLIF, /* v + (x - v) * sigmoid(leak), where `leak` is learned */
    LOOM_LIF,  /* v + (x - v) / tau */
    LOOM_IF,   /* v + x */
    LOOM_ALIF, /* as LIF, under a threshold that each spike raises for a while */
} LoomNeuronModel;

/* What training takes for a spike's slope, at u = v - threshold and with the sharpness a: */
typedef enum {
    LOOM_ATAN,         /* a / 2 / (1 + (pi / 2 * a * u)^2) */
    LOOM_SIGMOID,      /* the slope of sigmoid(a * u) */
    LOOM_FAST_SIGMOID, /* 1 / (1 + a * |u|)^2 */
    LOOM_TRIANGLE,     /* a * max(1 - a * |u|, 0) */
} LoomSurrogate;

typedef struct {
    LoomNeuronModel model;
    float threshold, tau;
    bool soft_reset; /* a spike takes the threshold off v, instead of making it 0 */
    float adaptation, adaptation_tau; /* LOOM_ALIF: a spike's rise, and its time constant */
    LoomSurrogate surrogate;
    float sharpness;
} LoomNeuron;

typedef struct {
    int channels, size, stride;
    LoomNeuron neuron;
    bool per_bin;    /* each bin has a neuron that steps once a window, instead of one for all */
    int weight_bits; /* unless 0, inference rounds the weights to so many */
} LoomSpikingBlock;

/*
 * A convolution of counts or spikes, a batch norm and neurons. Its parameters are conv.weight,
 * conv.bias at stride 1, norm.* and, for LOOM_PLIF, leak.
 */
LoomTensor *loom_spiking_block(LoomNetwork *network, const char *name, LoomTensor *input,
                               LoomSpikingBlock block);

typedef enum {
    LOOM_BRIDGE_FULL,
    LOOM_BRIDGE_NO_ATTENTION,      /* the deformed bins are merged as they are */
    LOOM_BRIDGE_PLAIN_CONVOLUTION, /* all offsets are zero */
    LOOM_BRIDGE_NO_ERS,
    LOOM_BRIDGE_NONE, /* the output is the count of spikes */
} LoomBridgeVariant;

typedef struct {
    LoomBridgeVariant variant;
    bool starts_averaging; /* fresh weights blur and add up the spikes, unlike the authors' */
} LoomBridge;

/* The hybrid detector's bridge from spikes to dense features. A network can have only one. */
LoomTensor *loom_bridge(LoomNetwork *network, LoomTensor *spikes, LoomBridge bridge);

#pragma GCC visibility pop

#endif
