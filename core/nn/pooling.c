/* The maximum over windows, and the mean over the whole image. */
#include "base/cores.h"
#include "base/numbers.h"
#include "nn/layer.h"
#include "nn/layers.h"

/* Its notes are the winners. */
typedef struct {
    Layer layer;
    Pooling pooling;
} MaxPool;

typedef struct {
    const MaxPool *pool;
    const LayerPass *pass;
} Job;

static void pool_sample(void *context, size_t sample)
{
    const Job *job = context;
    const LayerPass *pass = job->pass;
    size_t input = sample * extent_floats(job->pool->layer.inputs[0]->extent);
    size_t output = sample * extent_floats(job->pool->layer.output->extent);
    const PoolKernels *kernels = PICK_KERNELS(pool);
    if (pass->output_gradient)
        kernels->backward(&job->pool->pooling, pass->notes + output, pass->output_gradient + output,
                          pass->input_gradients[0] + input);
    else
        kernels->forward(&job->pool->pooling, pass->inputs[0] + input, pass->output + output,
                         pass->notes ? pass->notes + output : NULL);
}

static bool pool(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    cores_split(pass->samples, pool_sample, &(Job){(MaxPool *)layer, pass});
    return true;
}

static const LayerKind max_pool = {sizeof(MaxPool), .forward = pool, .backward = pool};

static int pooled_length(PoolWindow window, int length)
{
    return (length + window.padding - window.size) / window.stride + 1;
}

Value *add_max_pool(Network *network, Value *input, PoolWindow window)
{
    if (!input)
        return NULL;
    Extent from = input->extent;
    if (MIN(from.width, from.height) + window.padding < window.size) {
        loom_fail(network->error, "a pool of %dx%d does not fit features of %dx%d", window.size,
                  window.size, from.width, from.height);
        return NULL;
    }
    Extent to = {pooled_length(window, from.width), pooled_length(window, from.height),
                 from.channels};
    MaxPool *self = network_add_layer(network, &max_pool, &input, 1, to, extent_floats(to));
    if (!self)
        return NULL;
    self->pooling = (Pooling){window, from.width, from.height, from.channels, to.width, to.height};
    return self->layer.output;
}

static bool average_forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    size_t pixels = extent_pixels(layer->inputs[0]->extent);
    size_t channels = (size_t)layer->output->extent.channels;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    for (size_t sample = 0; sample < pass->samples; sample++) {
        float *mean = pass->output + sample * channels;
        for (size_t channel = 0; channel < channels; channel++)
            mean[channel] = 0;
        for (size_t pixel = sample * pixels; pixel < (sample + 1) * pixels; pixel++)
            kernels->add(channels, pass->inputs[0] + pixel * channels, mean);
        for (size_t channel = 0; channel < channels; channel++)
            mean[channel] /= (float)pixels;
    }
    return true;
}

static bool average_backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    (void)error;
    size_t pixels = extent_pixels(layer->inputs[0]->extent);
    size_t channels = (size_t)layer->output->extent.channels;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    for (size_t i = 0; i < pass->samples * channels; i++)
        pass->output_gradient[i] /= (float)pixels;
    for (size_t pixel = 0; pixel < pass->samples * pixels; pixel++)
        kernels->add(channels, pass->output_gradient + pixel / pixels * channels,
                     pass->input_gradients[0] + pixel * channels);
    return true;
}

static const LayerKind average = {sizeof(Layer), .forward = average_forward,
                                  .backward = average_backward};

Value *add_average(Network *network, Value *input)
{
    if (!input)
        return NULL;
    Extent to = {1, 1, input->extent.channels};
    Layer *layer = network_add_layer(network, &average, &input, 1, to, 0);
    return layer ? layer->output : NULL;
}
