#include <string.h>

#include "nn/kernels/depthwise.h"
#include "nn/layer.h"
#include "nn/layers.h"

typedef struct {
    Layer layer;
    Geometry geometry;
    LoomParameter *weight, *bias;
    float *filters, *filter_gradient;
} Depthwise;

static bool prepare(Layer *layer, const Network *network, LoomError *error)
{
    (void)network;
    (void)error;
    Depthwise *self = (Depthwise *)layer;
    weights_to_matrix(&self->geometry, self->weight->values, self->filters, self->bias->count);
    memcpy(self->filters + self->weight->count, self->bias->values,
           self->bias->count * sizeof(float));
    return true;
}

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    Depthwise *self = (Depthwise *)layer;
    const DepthwiseKernels *kernels = PICK_KERNELS(depthwise);
    size_t floats = extent_floats(layer->output->extent);
    for (size_t at = 0; at < pass->samples * floats; at += floats)
        kernels->forward(&self->geometry, self->filters, pass->inputs[0] + at, pass->output + at);
    return true;
}

static bool backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    Depthwise *self = (Depthwise *)layer;
    const DepthwiseKernels *kernels = PICK_KERNELS(depthwise);
    size_t floats = extent_floats(layer->output->extent);
    size_t channels = self->bias->count;
    memset(self->filter_gradient, 0, (self->weight->count + channels) * sizeof(float));
    for (size_t at = 0; at < pass->samples * floats; at += floats)
        kernels->backward(&self->geometry, self->filters, pass->inputs[0] + at,
                          pass->output_gradient + at, pass->input_gradients[0] + at,
                          self->filter_gradient);
    if (self->weight->gradient) {
        weights_add_matrix(&self->geometry, self->weight->gradient, self->filter_gradient,
                           channels);
        for (size_t channel = 0; channel < channels; channel++)
            self->bias->gradient[channel] += self->filter_gradient[self->weight->count + channel];
    }
    return true;
}

static const LayerKind kind = {sizeof(Depthwise), prepare, forward, backward, NULL};

Value *add_depthwise(Network *network, const char *name, Value *input, int size)
{
    Depthwise *self = input ? network_add_layer(network, &kind, &input, 1, input->extent, 0) : NULL;
    if (!self)
        return NULL;
    Extent extent = input->extent;
    self->geometry = (Geometry){extent.width, extent.height, 1, 1, extent.channels, size, 1, 0};
    size_t bytes = (fan_in(&self->geometry) + 1) * extent.channels * sizeof(float);
    LoomParameterSpec weight = weight_spec(extent.channels, 1, size);
    LoomError *error = network->error;
    bool made =
        (self->weight = parameter_declare(&network->parameters, name, weight, error)) &&
        (self->bias = parameter_declare(&network->parameters, name, bias_spec(weight), error)) &&
        (self->filters = arena_alloc(&network->arena, bytes, error)) &&
        (self->filter_gradient = arena_alloc(&network->arena, bytes, error));
    return made ? self->layer.output : NULL;
}
