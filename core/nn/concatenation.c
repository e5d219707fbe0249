#include <string.h>

#include "nn/layer.h"
#include "nn/layers.h"

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    float *to = pass->output;
    for (size_t pixel = 0; pixel < pass->samples * extent_pixels(layer->output->extent); pixel++)
        for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++) {
            size_t channels = (size_t)layer->inputs[i]->extent.channels;
            memcpy(to, pass->inputs[i] + pixel * channels, channels * sizeof *to);
            to += channels;
        }
    return true;
}

static bool backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    const float *from = pass->output_gradient;
    for (size_t pixel = 0; pixel < pass->samples * extent_pixels(layer->output->extent); pixel++)
        for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++) {
            size_t channels = (size_t)layer->inputs[i]->extent.channels;
            kernels->add(channels, from, pass->input_gradients[i] + pixel * channels);
            from += channels;
        }
    return true;
}

static const LayerKind kind = {sizeof(Layer), .forward = forward, .backward = backward};

Value *add_concatenation(Network *network, Value *const *inputs, int count)
{
    Extent whole = {0};
    for (int i = 0; i < count; i++) {
        if (!inputs[i])
            return NULL;
        Extent part = inputs[i]->extent;
        if (i > 0 && (part.width != whole.width || part.height != whole.height)) {
            loom_fail(network->error, "cannot join features of %dx%d with features of %dx%d",
                      whole.width, whole.height, part.width, part.height);
            return NULL;
        }
        whole = (Extent){part.width, part.height, whole.channels + part.channels};
    }
    Layer *layer = network_add_layer(network, &kind, inputs, count, whole, 0);
    return layer ? layer->output : NULL;
}
