/* The layers that a network is built from. Each returns its output; see network.h for failure. */
#ifndef NN_LAYERS_H
#define NN_LAYERS_H

#include "nn/kernels/channelwise.h"
#include "nn/kernels/pool.h"
#include "nn/network.h"

typedef struct {
    int channels, size, stride;
    bool bias;
    Activation activation;
    float bias_start; /* unless 0, a fresh bias has this value instead of a random one */
    bool per_class;   /* see LoomParameterSpec */
    int trim;         /* see Geometry */
    int groups;       /* equal runs of channels that are convolved apart; 0 counts as 1 */
    bool flat;        /* a linear layer: it covers its input, and its weight is [outputs, inputs] */
} Filter;

/* A convolution, with the parameters NAME.weight and NAME.bias. */
Value *add_convolution(Network *network, const char *name, Value *input, Filter filter);

/* A convolution, NAME.conv, with a batch norm, NAME.norm, before its activation. */
Value *add_block(Network *network, const char *name, Value *input, Filter filter);

/* Either of those, by whether `norm` is empty, with a name for each part. */
Value *add_named_block(Network *network, const char *name, const char *norm, Value *input,
                       Filter filter);

/* The channels of up to 16 values, one after the other. */
Value *add_concatenation(Network *network, Value *const *inputs, int count);

/* A copy of `channels` of the input's, from `first` on; zeros past its last. */
Value *add_slice(Network *network, Value *input, int first, int channels);

/* Zeros at the right and the bottom, up to the next multiple of `unit` pixels. */
Value *add_padding(Network *network, Value *input, int unit);

/* Two values of one extent, added and then activated. */
Value *add_sum(Network *network, Value *first, Value *second, Activation activation);

/* Each channel of `input` times that of `factors`, which has one pixel. */
Value *add_scaling(Network *network, Value *input, Value *factors);

/* Repeats each pixel `factor` times along each side. */
Value *add_upsampling(Network *network, Value *input, int factor);

/* The largest value in each window. */
Value *add_max_pool(Network *network, Value *input, PoolWindow window);

/* The mean of all pixels. */
Value *add_average(Network *network, Value *input);

/* The depthwise-separable convolutional LSTM. Returns its hidden state. */
Value *add_lstm(Network *network, Value *input);

#endif
