#include <string.h>

#include "nn/block.h"
#include "nn/layers.h"

/* Its notes are the sum before the activation, and then room for the kernel's sums. */
typedef struct {
    Layer layer;
    Epilogue epilogue;
} Sum;

/* Most sums are a step more for the block just before them. */
static bool settle(Layer *layer)
{
    Layer *before = layer->earlier;
    for (int i = 0; before && i < 2; i++)
        if (before->output == layer->inputs[i] && before->output->readers == 1 &&
            block_take_sum(before, layer->inputs[1 - i], ((Sum *)layer)->epilogue.activation)) {
            before->output = layer->output;
            before->output->producer = before;
            return false;
        }
    return true;
}

static Rows rows_of(const Layer *layer, const LayerPass *pass)
{
    Extent extent = layer->output->extent;
    return (Rows){pass->samples * extent_pixels(extent), extent.channels,
                  .pitch = (size_t)extent.channels};
}

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    Rows rows = rows_of(layer, pass);
    float *sum = pass->notes ? pass->notes : pass->output;
    memcpy(sum, pass->inputs[0], rows.count * rows.pitch * sizeof(float));
    kernels->add(rows.count * rows.pitch, pass->inputs[1], sum);
    kernels->activate(rows, &((Sum *)layer)->epilogue, sum, pass->output);
    return true;
}

static bool backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    Rows rows = rows_of(layer, pass);
    size_t floats = rows.count * rows.pitch;
    kernels->activate_backward(rows, &((Sum *)layer)->epilogue, pass->notes, NULL,
                               pass->output_gradient, pass->notes + floats);
    for (int i = 0; i < 2; i++)
        kernels->add(floats, pass->output_gradient, pass->input_gradients[i]);
    return true;
}

static const LayerKind kind = {sizeof(Sum), .settle = settle, .forward = forward,
                               .backward = backward};

Value *add_sum(Network *network, Value *first, Value *second, Activation activation)
{
    if (!first || !second)
        return NULL;
    Extent a = first->extent;
    Extent b = second->extent;
    if (a.width != b.width || a.height != b.height || a.channels != b.channels) {
        loom_fail(network->error, "cannot add features of %dx%dx%d to features of %dx%dx%d",
                  b.width, b.height, b.channels, a.width, a.height, a.channels);
        return NULL;
    }
    Sum *self = network_add_layer(network, &kind, (Value *[]){first, second}, 2, a,
                                  extent_floats(a) + 2 * (size_t)a.channels);
    if (!self)
        return NULL;
    self->epilogue.activation = activation;
    return self->layer.output;
}
