/* The builders of operations that have parameters. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "nn/network.h"

int axis_outputs(LoomAxis axis, int length, bool rounds_up)
{
    int room = length + axis.before + axis.after - axis_span(axis);
    if (room < 0)
        return 0;
    int count = room / axis.stride + 1;
    return count + (rounds_up && room % axis.stride && count * axis.stride < length + axis.before);
}

static LoomParameter *declare_in_order(LoomNetwork *network, const char *name,
                                       LoomParameterSpec spec, const int *order)
{
    LoomParameter *parameter = parameter_declare(&network->parameters, name, spec, network->error);
    if (!parameter || !order)
        return parameter;
    size_t rows = (size_t)spec.shape.sizes[0], length = parameter->count / rows;
    float *stored = arena_alloc(&network->arena, parameter->count * sizeof(float), network->error);
    if (!stored)
        return NULL;
    memcpy(stored, parameter->values, parameter->count * sizeof(float));
    for (size_t row = 0; row < rows; row++)
        memcpy(parameter->values + row * length, stored + (size_t)order[row] * length,
               length * sizeof(float));
    return parameter;
}

static bool declare(Operation *operation, LoomNetwork *network, const char *name, LoomFilter filter)
{
    ConvolutionAttributes *own = &operation->convolution;
    int64_t fan_in = (int64_t)convolution_fan_in(operation);
    LoomParameterSpec weight = {
        .name = "weight",
        .shape = {4,
                  {filter.channels, operation->inputs[0]->extent.channels / own->groups,
                   own->window.y.size, own->window.x.size}},
        .spread = 1 / sqrtf((float)fan_in),
        .per_class = filter.per_class};
    if (filter.linear)
        weight.shape = (LoomShape){2, {filter.channels, fan_in}};
    if (!(own->weight = declare_in_order(network, name, weight, filter.order)))
        return false;
    network->weight_floats += own->weight->count;
    LoomParameterSpec bias = bias_spec(weight);
    if (filter.bias_start != 0) {
        bias.centre = filter.bias_start;
        bias.spread = 0;
    }
    return !filter.bias || (own->norm.offset = declare_in_order(network, name, bias, filter.order));
}

static bool fit_filter(LoomFilter *filter, Extent from, Extent *to, LoomError *error)
{
    if (filter->linear)
        filter->window = (LoomWindow){{from.width, 1, 1, 0, 0}, {from.height, 1, 1, 0, 0}};
    filter->groups = MAX(filter->groups, 1);
    LoomAxis x = filter->window.x, y = filter->window.y;
    if (MIN(MIN(x.size, y.size), MIN(x.stride, y.stride)) < 1 || MIN(x.dilation, y.dilation) < 1 ||
        filter->channels < 1)
        return loom_fail(error, "a filter needs channels, and a size, stride and dilation");
    if (from.channels % filter->groups || filter->channels % filter->groups)
        return loom_fail(error, "%d groups do not divide its %d inputs and %d outputs",
                         filter->groups, from.channels, filter->channels);
    *to = (Extent){axis_outputs(x, from.width, false), axis_outputs(y, from.height, false),
                   filter->channels};
    return extent_pixels(*to) ||
           loom_fail(error, "a filter of %dx%d does not fit features of %dx%d", axis_span(x),
                     axis_span(y), from.width, from.height);
}

LoomTensor *loom_normed_convolution(LoomNetwork *network, const char *name, const char *norm,
                                    LoomTensor *input, LoomFilter filter)
{
    Extent to = {0};
    if (!input || !fit_filter(&filter, input->extent, &to, network->error))
        return NULL;
    Operation *operation = network_append(network, OPERATION_CONVOLUTION, &input, 1, to);
    if (!operation)
        return NULL;
    operation->convolution = (ConvolutionAttributes){.window = filter.window,
                                                     .groups = filter.groups,
                                                     .norm.channels = filter.channels,
                                                     .activation = filter.activation};
    bool declared = declare(operation, network, name, filter) &&
                    (!*norm || norm_declare(&operation->convolution.norm, &network->parameters,
                                            norm, network->error));
    return declared ? operation->output : NULL;
}

LoomTensor *loom_convolution(LoomNetwork *network, const char *name, LoomTensor *input,
                             LoomFilter filter)
{
    return loom_normed_convolution(network, name, "", input, filter);
}

LoomTensor *loom_convolution_block(LoomNetwork *network, const char *name, LoomTensor *input,
                                   LoomFilter filter)
{
    char convolution[PARAMETER_NAME_BYTES];
    char norm[PARAMETER_NAME_BYTES];
    return loom_normed_convolution(network, join_names(convolution, name, "conv"),
                                   join_names(norm, name, "norm"), input, filter);
}

static LoomTensor *add_gating(LoomNetwork *network, OperationType type, LoomTensor *gates,
                              LoomTensor *cell)
{
    Operation *operation =
        network_append(network, type, (LoomTensor *[]){gates, cell}, 2, loom_extent(cell));
    return operation ? operation->output : NULL;
}

LoomTensor *loom_conv_lstm(LoomNetwork *network, LoomTensor *input)
{
    if (!input)
        return NULL;
    int channels = input->extent.channels;
    LoomTensor *old_hidden = network_state(network, input->extent);
    LoomTensor *old_cell = network_state(network, input->extent);
    LoomFilter depthwise = {
        .channels = channels, .window = loom_square(3, 1, 1), .groups = channels, .bias = true};
    LoomFilter pointwise = {.channels = 4 * channels, .window = loom_square(1, 1, 0), .bias = true};
    LoomTensor *spread = loom_convolution(network, "spread", old_hidden, depthwise);
    LoomTensor *both = loom_concatenation(network, (LoomTensor *[]){input, spread}, 2);
    LoomTensor *gates = loom_convolution(network, "gates", both, pointwise);
    LoomTensor *cell = add_gating(network, OPERATION_LSTM_CELL, gates, old_cell);
    LoomTensor *hidden = add_gating(network, OPERATION_LSTM_HIDDEN, gates, cell);
    if (hidden) {
        old_hidden->source = hidden;
        old_cell->source = cell;
    }
    return hidden;
}

LoomTensor *loom_spiking_block(LoomNetwork *network, const char *name, LoomTensor *input,
                               LoomSpikingBlock block)
{
    LoomFilter filter = {.channels = block.channels,
                         .window = loom_square(block.size, block.stride, block.size / 2)};
    Extent to = {0};
    if (!input || !fit_filter(&filter, input->extent, &to, network->error))
        return NULL;
    Operation *operation = network_append(network, OPERATION_SPIKING_BLOCK, &input, 1, to);
    if (!operation ||
        !(operation->spiking.name = arena_printf(&network->arena, network->error, "%s", name)))
        return NULL;
    operation->spiking.block = block;
    operation->output->element = ELEMENT_SPIKE;
    operation->output->bins = input->bins;
    return operation->output;
}

LoomTensor *loom_bridge(LoomNetwork *network, LoomTensor *spikes, LoomBridge bridge)
{
    Operation *operation =
        network_append(network, OPERATION_BRIDGE, &spikes, 1, loom_extent(spikes));
    if (!operation)
        return NULL;
    operation->bridge = bridge;
    return operation->output;
}
