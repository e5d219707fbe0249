/*
 * An operation is data: its type, its tensors and its attributes. A back end decides how it runs.
 * Here too are the builders that evloom/network.h lacks. They fail as those do.
 */
#ifndef NN_OPERATIONS_H
#define NN_OPERATIONS_H

#include <evloom/spiking.h>

#include "nn/kernels/elementwise.h"
#include "nn/norm.h"
#include "nn/tensor.h"

typedef enum {
    OPERATION_CONVOLUTION,
    OPERATION_ELEMENTWISE,
    OPERATION_CONSTANT,
    OPERATION_GATHER,
    OPERATION_CONCATENATION,
    OPERATION_INTERPOLATION,
    OPERATION_POOL,
    OPERATION_SOFTMAX,
    OPERATION_LAYER_NORM,
    OPERATION_MATRIX_PRODUCT,
    OPERATION_LSTM_CELL,
    OPERATION_LSTM_HIDDEN,
    OPERATION_SPIKING_BLOCK,
    OPERATION_BRIDGE,
    OPERATION_TYPES
} OperationType;

enum {
    OPERATION_INPUTS = 16,
    ADDEND = 1, /* a convolution's second input */
};

/* after(activation(norm(convolution(input))) + addend). Without an addend there is no `after`. */
typedef struct {
    LoomWindow window;
    int groups;
    LoomParameter *weight;
    Norm norm;
    LoomActivation activation, after;
} ConvolutionAttributes;

/* output[y][x][c] = input[rows[y] + columns[x] + channels[c]], or 0 where one of them is -1. */
typedef struct {
    const int32_t *rows, *columns, *channels;
} GatherTables;

/* Along one axis, output i reads the input at i * step + start, within its ends. */
typedef struct {
    double step, start;
} Sampling;

typedef struct Operation {
    OperationType type;
    LoomTensor *inputs[OPERATION_INPUTS]; /* NULL after the last */
    LoomTensor *output;
    union {
        ConvolutionAttributes convolution;
        struct {
            Function function;
            LoomActivation activation;
        } elementwise;
        const float *constant;
        GatherTables gather;
        size_t runs; /* a concatenation takes so many equal runs of each input's sample in turn */
        struct {
            Sampling x, y;
        } interpolation;
        LoomPool pool;
        float epsilon;
        struct {
            LoomSpikingBlock block;
            const char *name;
        } spiking;
        LoomBridge bridge;
    };
    Element products;
    struct Operation *earlier, *later;

    /* The back end sets these. */
    void *state;
    bool learns;
    size_t saved_floats; /* for each sample, from forward to backward */

    size_t saved_offset;
} Operation;

#define FOR_INPUTS(i, operation)                                                                   \
    for (int i = 0; (i) < OPERATION_INPUTS && (operation)->inputs[i]; (i)++) /* NOLINT */

static inline int axis_span(LoomAxis axis)
{
    return (axis.size - 1) * axis.dilation + 1;
}

/* The places of a window along an axis; 0 if it does not fit. */
int axis_outputs(LoomAxis axis, int length, bool rounds_up);

static inline bool is_depthwise(const Operation *operation)
{
    int groups = operation->convolution.groups;
    return groups == operation->inputs[0]->extent.channels &&
           groups == operation->output->extent.channels && groups > 1;
}

/* The weights that one of a convolution's outputs has. */
static inline size_t convolution_fan_in(const Operation *operation)
{
    const ConvolutionAttributes *own = &operation->convolution;
    return (size_t)own->window.x.size * own->window.y.size *
           (size_t)(operation->inputs[0]->extent.channels / own->groups);
}

/* activation(function(first, second)), broadcast. For a function of one, `second` is `first`. */
LoomTensor *add_elementwise(LoomNetwork *network, Function function, LoomTensor *first,
                            LoomTensor *second, LoomActivation activation);

/* The values must last. */
LoomTensor *add_constant(LoomNetwork *network, Extent extent, const float *values);

/* So must the tables. */
LoomTensor *add_gather(LoomNetwork *network, LoomTensor *input, Extent output, GatherTables tables);

/*
 * Each output pixel takes `channels` values from a block of the input's. An entry of `picks` is
 * (y * block.width + x) * the input's channels + channel, or -1 for a zero.
 */
LoomTensor *add_block_gather(LoomNetwork *network, LoomTensor *input, LoomSensor block,
                             const int32_t *picks, int channels);

/* See Operation.runs. */
LoomTensor *add_interleaving(LoomNetwork *network, LoomTensor *const *inputs, int count,
                             size_t runs, Extent output);

/* The mean or the maximum of all pixels. */
LoomTensor *add_global_pool(LoomNetwork *network, LoomTensor *input, bool average);

/* Bilinear. */
LoomTensor *add_interpolation(LoomNetwork *network, LoomTensor *input, LoomSensor size, Sampling x,
                              Sampling y);

/* These two work across each pixel's channels. The norm has no parameters. */
LoomTensor *add_softmax(LoomNetwork *network, LoomTensor *input);
LoomTensor *add_layer_norm(LoomNetwork *network, LoomTensor *input, float epsilon);

/* Each row of pixels is a matrix, whose columns are the channels. */
LoomTensor *add_matrix_product(LoomNetwork *network, LoomTensor *left, LoomTensor *right);

#endif
