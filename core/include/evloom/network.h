/*
 * A node that is a neural network. Its `start` lists the layers, and evloom does the rest:
 * parameters, fusion, memory, precision, gradients and the counts of its cost.
 */
#ifndef EVLOOM_NETWORK_H
#define EVLOOM_NETWORK_H

#include <evloom/activation.h>
#include <evloom/node.h>

#pragma GCC visibility push(default)

typedef struct LoomNetwork LoomNetwork;
typedef struct LoomTensor LoomTensor;

typedef struct {
    int width, height, channels;
} LoomExtent;

static inline size_t loom_extent_size(LoomExtent extent)
{
    return (size_t)extent.width * (size_t)extent.height * (size_t)extent.channels;
}

/* Zeros for NULL. */
LoomExtent loom_extent(const LoomTensor *tensor);

/* ---- The node ----------------------------------------------------------------------------- */

typedef enum {
    LOOM_FLOAT32,
    LOOM_BFLOAT16,
    LOOM_INT8,
    LOOM_INT8_CALIBRATED,
} LoomPrecision;

/* The first member of the node's state. */
typedef struct {
    int precision; /* a LoomPrecision */
    LoomNetwork *network;
    struct LoomNetworkRunner *runner;
} LoomNetworkNode;

#define LOOM_PRECISION_OPTION(State, member)                                                       \
    LOOM_CHOICE(State, member.precision, "precision", "float32", /* NOLINT */                      \
                "narrow types are used wherever they are faster; int8 cannot be trained",          \
                .choices = "float32|bfloat16|int8|int8_calibrated", .unbound = true)

/* In `start`: begins the network, and makes a tensor of each of the first `count` inputs. */
LoomNetwork *loom_network_begin(LoomNetworkNode *self, LoomNode *node, const LoomStream *inputs,
                                int count, LoomTensor **tensors, LoomError *error);

/* Ends it with a tensor for each of the first `count` outputs, and describes their streams. */
bool loom_network_end(LoomNetworkNode *self, LoomTensor *const *tensors, int count,
                      LoomStream *outputs);

bool loom_network_process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error);
bool loom_network_backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error);
void loom_network_stop(void *state);

#define LOOM_NETWORK_CALLBACKS                                                                     \
    .process = loom_network_process, .backward = loom_network_backward, .stop = loom_network_stop

/*
 * ---- Layers ---------------------------------------------------------------------------------
 *
 * Each returns its output. On failure, or given a NULL tensor, it returns NULL with the cause in
 * the error that the network began with. So only loom_network_end() needs checking.
 */

/* How a filter or a pool moves along one axis. `before` and `after` are its padding. */
typedef struct {
    int size, stride, dilation, before, after;
} LoomAxis;

typedef struct {
    LoomAxis x, y;
} LoomWindow;

static inline LoomWindow loom_square(int size, int stride, int padding)
{
    LoomAxis axis = {size, stride, 1, padding, padding};
    return (LoomWindow){axis, axis};
}

/* A bias_start of probability 0.01, lest training begin by unlearning a box in every cell. */
#define LOOM_UNLIKELY_LOGIT (-4.59511985F)

typedef struct {
    int channels;
    LoomWindow window;
    int groups; /* 0 counts as 1 */
    bool bias;
    LoomActivation activation;
    float bias_start; /* unless 0, a fresh bias has this value instead of a random one */
    bool per_class;   /* see LoomParameterSpec */
    bool linear;      /* it covers its whole input, and its weight is [outputs, inputs] */
    const int *order; /* unless NULL, the stored output whose weights and bias each one takes */
} LoomFilter;

/* With the parameters NAME.weight and NAME.bias. */
LoomTensor *loom_convolution(LoomNetwork *network, const char *name, LoomTensor *input,
                             LoomFilter filter);

/* A convolution, NAME.conv, with a batch norm, NAME.norm, before its activation. */
LoomTensor *loom_convolution_block(LoomNetwork *network, const char *name, LoomTensor *input,
                                   LoomFilter filter);

/* Either of those, by whether `norm` is empty, with a name for each part. */
LoomTensor *loom_normed_convolution(LoomNetwork *network, const char *name, const char *norm,
                                    LoomTensor *input, LoomFilter filter);

/* A depthwise-separable convolutional LSTM, with `spread` and `gates`. Gives its hidden state. */
LoomTensor *loom_conv_lstm(LoomNetwork *network, LoomTensor *input);

typedef struct {
    LoomWindow window;
    bool average;        /* or else the maximum */
    bool counts_padding; /* in the average */
    bool rounds_up;      /* PyTorch's ceil_mode */
} LoomPool;

LoomTensor *loom_pool(LoomNetwork *network, LoomTensor *input, LoomPool pool);

/* The mean of all pixels. */
LoomTensor *loom_global_average(LoomNetwork *network, LoomTensor *input);

/* In these two, a width, height or number of channels of 1 is broadcast. */
LoomTensor *loom_sum(LoomNetwork *network, LoomTensor *first, LoomTensor *second,
                     LoomActivation activation);
LoomTensor *loom_product(LoomNetwork *network, LoomTensor *first, LoomTensor *second);

/* The channels of up to 16 tensors, one after the other. */
LoomTensor *loom_concatenation(LoomNetwork *network, LoomTensor *const *inputs, int count);

/* `channels` of the input's, from `first` on; zeros past its last. */
LoomTensor *loom_slice(LoomNetwork *network, LoomTensor *input, int first, int channels);

/* Zeros at the right and the bottom, up to this size. */
LoomTensor *loom_padding(LoomNetwork *network, LoomTensor *input, int width, int height);

/* Repeats each pixel `factor` times along each side. */
LoomTensor *loom_upsampling(LoomNetwork *network, LoomTensor *input, int factor);

#pragma GCC visibility pop

#endif
