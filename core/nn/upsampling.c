#include <string.h>

#include "nn/layer.h"
#include "nn/layers.h"

/* The input's pixel that an output's pixel repeats, both counted through the batch. */
static size_t source_of(Extent output, size_t pixel)
{
    size_t width = (size_t)output.width;
    return pixel / width / 2 * (width / 2) + pixel % width / 2;
}

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    Extent output = layer->output->extent;
    size_t channels = (size_t)output.channels;
    for (size_t pixel = 0; pixel < pass->samples * extent_pixels(output); pixel++)
        memcpy(pass->output + pixel * channels,
               pass->inputs[0] + source_of(output, pixel) * channels, channels * sizeof(float));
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
                     pass->input_gradients[0] + source_of(output, pixel) * channels);
    return true;
}

static const LayerKind kind = {sizeof(Layer), .forward = forward, .backward = backward};

Value *add_upsampling(Network *network, Value *input)
{
    if (!input)
        return NULL;
    Extent output = {2 * input->extent.width, 2 * input->extent.height, input->extent.channels};
    Layer *layer = network_add_layer(network, &kind, &input, 1, output, 0);
    return layer ? layer->output : NULL;
}
