#include <string.h>

#include "nn/layer.h"
#include "nn/layers.h"

/* The input's pixel that an output's pixel repeats, both counted through the batch. */
static size_t source_of(const Layer *layer, size_t pixel)
{
    size_t width = (size_t)layer->output->extent.width;
    size_t factor = width / layer->inputs[0]->extent.width;
    return pixel / width / factor * (width / factor) + pixel % width / factor;
}

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    Extent output = layer->output->extent;
    size_t channels = (size_t)output.channels;
    for (size_t pixel = 0; pixel < pass->samples * extent_pixels(output); pixel++)
        memcpy(pass->output + pixel * channels,
               pass->inputs[0] + source_of(layer, pixel) * channels, channels * sizeof(float));
    return true;
}

static bool backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    Extent output = layer->output->extent;
    size_t channels = (size_t)output.channels;
    for (size_t pixel = 0; pixel < pass->samples * extent_pixels(output); pixel++)
        kernels->add(channels, pass->output_gradient + pixel * channels,
                     pass->input_gradients[0] + source_of(layer, pixel) * channels);
    return true;
}

static const LayerKind kind = {sizeof(Layer), .forward = forward, .backward = backward};

Value *add_upsampling(Network *network, Value *input, int factor)
{
    if (!input)
        return NULL;
    Extent output = {factor * input->extent.width, factor * input->extent.height,
                     input->extent.channels};
    Layer *layer = network_add_layer(network, &kind, &input, 1, output, 0);
    return layer ? layer->output : NULL;
}
