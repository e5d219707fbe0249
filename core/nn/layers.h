/* The layers that a network is built from. Each returns its output; see network.h for failure. */
#ifndef NN_LAYERS_H
#define NN_LAYERS_H

#include "nn/kernels/channelwise.h"
#include "nn/network.h"

typedef struct {
    int channels, size, stride;
    bool bias;
    Activation activation;
    float bias_start; /* unless 0, a fresh bias has this value instead of a random one */
    bool per_class;   /* see LoomParameterSpec */
} Filter;

/* A convolution, with the parameters NAME.weight and NAME.bias. */
Value *add_convolution(Network *network, const char *name, Value *input, Filter filter);

/* A convolution, NAME.conv, with a batch norm, NAME.norm, before its activation. */
Value *add_block(Network *network, const char *name, Value *input, Filter filter);

/* A convolution of each channel alone, with a bias. */
Value *add_depthwise(Network *network, const char *name, Value *input, int size);

/* The channels of up to four values, one after the other. */
Value *add_concatenation(Network *network, Value *const *inputs, int count);

/* Repeats each pixel 2 by 2. */
Value *add_upsampling(Network *network, Value *input);

/* The depthwise-separable convolutional LSTM. Returns its hidden state. */
Value *add_lstm(Network *network, Value *input);

#endif
