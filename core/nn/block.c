/* Convolution, bias or batch norm, and activation. */
#include <stdlib.h>

#include "nn/convolution.h"
#include "nn/layer.h"
#include "nn/layers.h"
#include "nn/norm.h"

/* Its notes are the convolution's sums, and then the norm's terms. */
typedef struct {
    Layer layer;
    Activation activation;
    LoomParameter *weight;
    Convolution convolution;
    Norm norm;
    float *stored_terms;
} Block;

static bool prepare(Layer *layer, const Network *network, LoomError *error)
{
    Block *self = (Block *)layer;
    unsigned passes = PASS_FORWARD | (network->gets_gradients ? PASS_BACKWARD : 0);
    if (!convolution_prepare(&self->convolution, self->weight->values, passes, error))
        return false;
    parameter_release(&network->parameters, self->weight);
    norm_use_stored(&self->norm, self->stored_terms);
    return true;
}

static float *terms_of(const Block *self, const LayerPass *pass)
{
    if (pass->mode != MODE_LEARN)
        return self->stored_terms;
    return pass->notes + pass->samples * extent_floats(self->layer.output->extent);
}

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    Block *self = (Block *)layer;
    float *terms = terms_of(self, pass);
    if (pass->mode == MODE_INFER) {
        Epilogue epilogue = norm_epilogue(&self->norm, terms, self->activation);
        return convolution_forward(&self->convolution, pass->samples, pass->inputs[0], &epilogue,
                                   pass->output, error);
    }
    size_t pixels = pass->samples * extent_pixels(layer->output->extent);
    if (!convolution_forward(&self->convolution, pass->samples, pass->inputs[0], &(Epilogue){0},
                             pass->notes, error))
        return false;
    if (pass->mode == MODE_LEARN &&
        !norm_use_batch(&self->norm, pixels, 1, pass->notes, terms, error))
        return false;
    norm_forward(&self->norm, terms, self->activation, pixels, pass->notes, pass->output);
    return true;
}

static bool backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    Block *self = (Block *)layer;
    size_t pixels = pass->samples * extent_pixels(layer->output->extent);
    float *gradient = pass->output_gradient;
    return norm_backward(&self->norm, terms_of(self, pass), pass->mode == MODE_LEARN,
                         self->activation, pixels, pass->notes, gradient, error) &&
           (!self->weight->gradient ||
            convolution_backward_weights(&self->convolution, pass->samples, pass->inputs[0],
                                         gradient, self->weight->gradient, error)) &&
           convolution_backward_input(&self->convolution, pass->samples, gradient, true,
                                      pass->input_gradients[0], error);
}

static void free_block(Layer *layer)
{
    Block *self = (Block *)layer;
    convolution_free(&self->convolution);
    free(self->norm.sums.data);
}

static const LayerKind kind = {sizeof(Block), prepare, forward, backward, free_block};

static bool declare(Block *self, Network *network, const char *name, Filter filter)
{
    LoomParameterSpec weight =
        weight_spec(filter.channels, self->convolution.geometry.inputs, filter.size);
    weight.per_class = filter.per_class;
    self->weight = parameter_declare(&network->parameters, name, weight, network->error);
    if (!self->weight || !filter.bias)
        return self->weight;
    LoomParameterSpec bias = bias_spec(weight);
    if (filter.bias_start != 0) {
        bias.centre = filter.bias_start;
        bias.spread = 0;
    }
    self->norm.offset = parameter_declare(&network->parameters, name, bias, network->error);
    return self->norm.offset;
}

static Block *add(Network *network, const char *name, Value *input, Filter filter)
{
    if (!input)
        return NULL;
    Extent from = input->extent;
    Geometry geometry = {from.width,  from.height,  1, from.channels, filter.channels,
                         filter.size, filter.stride};
    Extent to = {output_width(&geometry), output_height(&geometry), filter.channels};
    size_t terms = (size_t)NORM_TERMS * filter.channels;
    Block *self = network_add_layer(network, &kind, &input, 1, to, extent_floats(to) + terms);
    if (!self)
        return NULL;
    self->activation = filter.activation;
    self->convolution.geometry = geometry;
    self->norm.channels = filter.channels;
    self->stored_terms = arena_alloc(&network->arena, terms * sizeof(float), network->error);
    return self->stored_terms && declare(self, network, name, filter) ? self : NULL;
}

Value *add_convolution(Network *network, const char *name, Value *input, Filter filter)
{
    Block *self = add(network, name, input, filter);
    return self ? self->layer.output : NULL;
}

Value *add_block(Network *network, const char *name, Value *input, Filter filter)
{
    char part[PARAMETER_NAME_BYTES];
    Block *self = add(network, join_names(part, name, "conv"), input, filter);
    if (!self || !norm_declare(&self->norm, &network->parameters, join_names(part, name, "norm"),
                               network->error))
        return NULL;
    return self->layer.output;
}
