/* The bridge's spatial and temporal attention for a batch, from spikes to the merged bins. */
#ifndef NN_BRIDGE_SAT_H
#define NN_BRIDGE_SAT_H

#include "nn/parameters.h"

typedef struct {
    int width, height, bins, channels;
    bool deforms, attends, starts_averaging;
    bool bfloat16; /* it may sample in bfloat16, and then has no backward pass */
} SatSpec;

typedef struct Sat Sat;

/* Declares the convolutions readout, offsets, deform, query, key, value and merge, as needed. */
Sat *sat_new(const SatSpec *spec, const ParameterSource *source, LoomError *error);

/* Copies the parameters. Call it again when those change. */
void sat_prepare(Sat *sat);

typedef struct {
    size_t samples;
    const uint16_t *spikes;
    float *saved; /* aligned, of sat_saved_floats(); NULL if no gradient will come */
} SatPass;

size_t sat_saved_floats(const Sat *sat, size_t samples);

/* Each plane of the tensor `merged` is right but for a constant, as an instance norm needs it. */
bool sat_forward(Sat *sat, const SatPass *pass, float *merged, LoomError *error);

/*
 * Adds to the parameters' gradients. Sets `spike_gradient` unless that is NULL, with the tensor
 * `count_gradient`, if there is one, added to every bin.
 */
bool sat_backward(Sat *sat, const SatPass *pass, const float *merged_gradient,
                  const float *count_gradient, float *spike_gradient, LoomError *error);

/* NULL is harmless. */
void sat_free(Sat *sat);

#endif
