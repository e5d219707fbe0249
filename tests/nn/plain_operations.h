/* A network's operations as their definitions have them, one value at a time, before any pass. */
#ifndef TESTS_PLAIN_OPERATIONS_H
#define TESTS_PLAIN_OPERATIONS_H

#include <math.h>

#include "nn/network.h"

/* A tensor's values lie in its `carried`. Sizes of 1 are broadcast. */
static inline double plain_at(const LoomTensor *tensor, int y, int x, int c)
{
    Extent size = tensor->extent;
    return ((float *)tensor->carried
                .data)[(y % size.height * size.width + x % size.width) * size.channels +
                       c % size.channels];
}

static inline double plain_activation(LoomActivation activation, double x)
{
    double hard = fmin(fmax(x / 6 + 0.5, 0), 1), logistic = 1 / (1 + exp(-x));
    return (double[]){x,
                      fmax(x, 0),
                      x * logistic,
                      fmax(x, x / 10),
                      x * tanh(log1p(exp(x))),
                      logistic,
                      fmin(fmax(x, 0), 6),
                      x * hard,
                      hard,
                      tanh(x),
                      x * (1 + erf(x / sqrt(2))) / 2}[activation];
}

static inline double plain_function(Function function, double a, double b)
{
    return (double[]){a + b,
                      a - b,
                      a * b,
                      a / b,
                      fmax(a, b),
                      fmin(a, b),
                      b > 0 ? a : 0,
                      pow(a, b),
                      a > 0 ? a : a * b,
                      a > 0 ? a : b * expm1(a),
                      a,
                      exp(a),
                      log(a),
                      sqrt(a),
                      erf(a),
                      fabs(a),
                      log1p(exp(a))}[function];
}

static inline int plain_place(LoomAxis axis, int output, int tap)
{
    return output * axis.stride - axis.before + tap * axis.dilation;
}

static inline bool plain_inside(Extent size, int y, int x)
{
    return x >= 0 && y >= 0 && x < size.width && y < size.height;
}

static inline double plain_filter(const Operation *operation, int y, int x, int c)
{
    const ConvolutionAttributes *own = &operation->convolution;
    const LoomTensor *input = operation->inputs[0];
    int inputs = input->extent.channels / own->groups;
    int first = c / (own->norm.channels / own->groups) * inputs;
    const float *weight = own->weight->values + c * convolution_fan_in(operation);
    double sum = own->norm.offset ? own->norm.offset->values[c] : 0;
    for (int i = first; i < first + inputs; i++)
        for (int tap = 0; tap < own->window.y.size * own->window.x.size; tap++, weight++) {
            int row = plain_place(own->window.y, y, tap / own->window.x.size);
            int column = plain_place(own->window.x, x, tap % own->window.x.size);
            sum += plain_inside(input->extent, row, column)
                       ? *weight * plain_at(input, row, column, i)
                       : 0;
        }
    if (own->norm.weight)
        sum = (sum - own->norm.running_mean->values[c]) * own->norm.weight->values[c] /
                  sqrt(own->norm.running_variance->values[c] + 1e-5) +
              own->norm.bias->values[c];
    return plain_activation(own->activation, sum);
}

static inline double plain_pool(LoomPool pool, const LoomTensor *input, int y, int x, int c)
{
    double sum = 0, count = 0, largest = -INFINITY;
    for (int tap = 0; tap < pool.window.y.size * pool.window.x.size; tap++) {
        int row = plain_place(pool.window.y, y, tap / pool.window.x.size);
        int column = plain_place(pool.window.x, x, tap % pool.window.x.size);
        bool inside = plain_inside(input->extent, row, column);
        count +=
            inside || (pool.counts_padding && row < input->extent.height + pool.window.y.after &&
                       column < input->extent.width + pool.window.x.after);
        sum += inside ? plain_at(input, row, column, c) : 0;
        largest = inside ? fmax(largest, plain_at(input, row, column, c)) : largest;
    }
    return pool.average ? sum / count : largest;
}

static inline double plain_tent(Sampling sampling, int output, int input, int length)
{
    return fmax(
        1 - fabs(fmin(fmax(output * sampling.step + sampling.start, 0), length - 1) - input), 0);
}

/* The operations that sum over a whole input, or over a pixel of it. */
static inline double plain_reduction(const Operation *operation, int y, int x, int c)
{
    const LoomTensor *input = operation->inputs[0];
    Extent from = input->extent;
    double sum = 0, squares = 0, own = plain_at(input, y, x, c);
    if (operation->type == OPERATION_INTERPOLATION) {
        for (int row = 0; row < from.height; row++)
            for (int column = 0; column < from.width; column++)
                sum += plain_at(input, row, column, c) *
                       plain_tent(operation->interpolation.y, y, row, from.height) *
                       plain_tent(operation->interpolation.x, x, column, from.width);
        return sum;
    }
    for (int k = 0; k < from.channels; k++) {
        double value = plain_at(input, y, x, k);
        sum += operation->type == OPERATION_SOFTMAX ? exp(value)
               : operation->type == OPERATION_LAYER_NORM
                   ? value / from.channels
                   : value * plain_at(operation->inputs[1], y, k, c);
        squares += value * value / from.channels;
    }
    return operation->type == OPERATION_SOFTMAX ? exp(own) / sum
           : operation->type == OPERATION_LAYER_NORM
               ? (own - sum) / sqrt(squares - sum * sum + operation->epsilon)
               : sum;
}

static inline double plain_gate(const Operation *operation, int y, int x, int c, int gate,
                                LoomActivation activation)
{
    return plain_activation(activation, plain_at(operation->inputs[0], y, x,
                                                 gate * operation->output->extent.channels + c));
}

static inline double plain_value(const Operation *operation, int y, int x, int c, size_t at)
{
    LoomTensor *const *inputs = operation->inputs;
    switch (operation->type) {
    case OPERATION_CONVOLUTION:
        return plain_filter(operation, y, x, c);
    case OPERATION_ELEMENTWISE:
        return plain_activation(operation->elementwise.activation,
                                plain_function(operation->elementwise.function,
                                               plain_at(inputs[0], y, x, c),
                                               plain_at(inputs[1], y, x, c)));
    case OPERATION_CONSTANT:
        return operation->constant[at];
    case OPERATION_GATHER: {
        int row = operation->gather.rows[y], column = operation->gather.columns[x],
            channel = operation->gather.channels[c];
        return (row | column | channel) < 0
                   ? 0
                   : ((float *)inputs[0]->carried.data)[row + column + channel];
    }
    case OPERATION_CONCATENATION:
        for (; c >= (*inputs)->extent.channels; inputs++)
            c -= (*inputs)->extent.channels;
        return plain_at(*inputs, y, x, c);
    case OPERATION_POOL:
        return plain_pool(operation->pool, inputs[0], y, x, c);
    case OPERATION_LSTM_CELL:
        return plain_gate(operation, y, x, c, 0, LOOM_LOGISTIC) * plain_at(inputs[1], y, x, c) +
               plain_gate(operation, y, x, c, 1, LOOM_LOGISTIC) *
                   plain_gate(operation, y, x, c, 3, LOOM_TANH);
    case OPERATION_LSTM_HIDDEN:
        return plain_gate(operation, y, x, c, 2, LOOM_LOGISTIC) *
               tanh(plain_at(inputs[1], y, x, c));
    default:
        return plain_reduction(operation, y, x, c);
    }
}

/* The first pass of one sample through a network that is not compiled. Returns its last tensor. */
static inline const float *plain_forward(LoomNetwork *network, const float *input)
{
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier) {
        float *values = workspace_reserve(&tensor->carried, tensor_bytes(tensor), network->error);
        for (size_t i = 0; i < tensor_values(tensor); i++)
            values[i] = tensor->input < 0 ? 0 : input[i];
    }
    FOR_OPERATIONS (operation, network) {
        Extent to = operation->output->extent;
        for (int at = 0; at < (int)extent_floats(to); at++)
            ((float *)operation->output->carried.data)[at] =
                (float)plain_value(operation, at / to.channels / to.width,
                                   at / to.channels % to.width, at % to.channels, (size_t)at);
    }
    return network->last_operation->output->carried.data;
}

#endif
