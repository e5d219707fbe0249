/* A copy of some of a value's channels, with zeros where it reaches past them or past the grid. */
#include <string.h>

#include "base/numbers.h"
#include "nn/layer.h"
#include "nn/layers.h"

typedef struct {
    Layer layer;
    int first_channel;
} Excerpt;

/* Goes through the runs of floats that input and output have in common. */
static bool move(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    Extent from = layer->inputs[0]->extent;
    Extent to = layer->output->extent;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    size_t run_pixels = from.channels == to.channels ? (size_t)from.width : 1;
    int first = ((Excerpt *)layer)->first_channel, shared = MIN(to.channels, from.channels - first);
    size_t run = run_pixels * shared;
    if (!pass->output_gradient && extent_floats(to) != extent_pixels(from) * shared)
        memset(pass->output, 0, pass->samples * extent_floats(to) * sizeof(float));
    for (size_t row = 0; row < pass->samples * from.height; row++)
        for (size_t x = 0; x < (size_t)from.width; x += run_pixels) {
            size_t to_row = row / from.height * to.height + row % from.height;
            size_t output = (to_row * to.width + x) * to.channels;
            size_t input = (row * from.width + x) * from.channels + first;
            if (pass->output_gradient)
                kernels->add(run, pass->output_gradient + output, pass->input_gradients[0] + input);
            else
                memcpy(pass->output + output, pass->inputs[0] + input, run * sizeof(float));
        }
    return true;
}

static const LayerKind kind = {sizeof(Excerpt), .forward = move, .backward = move};

static Value *add_excerpt(Network *network, Value *input, int first, int channels, int unit)
{
    Extent to = {ROUND_UP(input->extent.width, unit), ROUND_UP(input->extent.height, unit),
                 channels};
    Excerpt *self = network_add_layer(network, &kind, &input, 1, to, 0);
    if (!self)
        return NULL;
    self->first_channel = first;
    return self->layer.output;
}

Value *add_slice(Network *network, Value *input, int first, int channels)
{
    return input ? add_excerpt(network, input, first, channels, 1) : NULL;
}

Value *add_padding(Network *network, Value *input, int unit)
{
    if (!input || (input->extent.width % unit == 0 && input->extent.height % unit == 0))
        return input;
    return add_excerpt(network, input, 0, input->extent.channels, unit);
}
