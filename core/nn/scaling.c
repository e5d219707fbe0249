/* Each channel times a factor that another branch has worked out: squeeze and excitation's end. */
#include "nn/kernels/scaling.h"

#include "nn/layer.h"
#include "nn/layers.h"

static bool scale(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    const ScalingKernels *kernels = PICK_KERNELS(scaling);
    Extent extent = layer->output->extent;
    for (size_t sample = 0; sample < pass->samples; sample++) {
        size_t image = sample * extent_floats(extent), row = sample * (size_t)extent.channels;
        Scaling scaling = {extent_pixels(extent), (size_t)extent.channels, pass->inputs[0] + image,
                           pass->inputs[1] + row};
        if (pass->output_gradient)
            kernels->backward(scaling, pass->output_gradient + image,
                              pass->input_gradients[0] + image, pass->input_gradients[1] + row);
        else
            kernels->forward(scaling, pass->output + image);
    }
    return true;
}

static const LayerKind kind = {sizeof(Layer), .forward = scale, .backward = scale};

Value *add_scaling(Network *network, Value *input, Value *factors)
{
    if (!input || !factors)
        return NULL;
    Extent given = factors->extent;
    if (extent_pixels(given) != 1 || given.channels != input->extent.channels) {
        loom_fail(network->error, "%d channels need factors of 1x1x%d, not %dx%dx%d",
                  input->extent.channels, input->extent.channels, given.width, given.height,
                  given.channels);
        return NULL;
    }
    Layer *layer =
        network_add_layer(network, &kind, (Value *[]){input, factors}, 2, input->extent, 0);
    return layer ? layer->output : NULL;
}
