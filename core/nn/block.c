/* Convolution, bias or batch norm, and activation. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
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
    int groups;
    float *dense; /* grouped weights, or their gradient, among zeros */
} Block;

/* Where an output's own weights lie among the dense ones. */
static float *group_of(const Block *self, size_t output)
{
    const Geometry *geometry = &self->convolution.geometry;
    size_t group = output / (geometry->outputs / self->groups);
    return self->dense + output * fan_in(geometry) + group * (fan_in(geometry) / self->groups);
}

static const float *dense_weights(const Block *self)
{
    if (self->groups == 1)
        return self->weight->values;
    size_t own = self->weight->count / self->norm.channels;
    memset(self->dense, 0, self->weight->count * self->groups * sizeof(float));
    for (size_t output = 0; output < (size_t)self->norm.channels; output++)
        memcpy(group_of(self, output), self->weight->values + output * own, own * sizeof(float));
    return self->dense;
}

static bool backward_weights(Block *self, const LayerPass *pass, LoomError *error)
{
    float *gradient = self->groups == 1 ? self->weight->gradient : self->dense;
    if (self->groups > 1)
        memset(self->dense, 0, self->weight->count * self->groups * sizeof(float));
    if (!convolution_backward_weights(&self->convolution, pass->samples, pass->inputs[0],
                                      pass->output_gradient, gradient, error))
        return false;
    size_t own = self->weight->count / self->norm.channels;
    for (size_t output = 0; self->groups > 1 && output < (size_t)self->norm.channels; output++)
        PICK_KERNELS(channelwise)
            ->add(own, group_of(self, output), self->weight->gradient + output * own);
    return true;
}

static bool prepare(Layer *layer, const Network *network, LoomError *error)
{
    Block *self = (Block *)layer;
    unsigned passes = PASS_FORWARD | (network->gets_gradients ? PASS_BACKWARD : 0);
    if (!convolution_prepare(&self->convolution, dense_weights(self), passes, error))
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
           (!self->weight->gradient || backward_weights(self, pass, error)) &&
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
        weight_spec(filter.channels, self->convolution.geometry.inputs / self->groups, filter.size);
    if (filter.flat)
        weight.shape =
            (LoomShape){2, {filter.channels, (int64_t)fan_in(&self->convolution.geometry)}};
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
    Geometry geometry = {from.width,  from.height,   1,          from.channels, filter.channels,
                         filter.size, filter.stride, filter.trim};
    if (MIN(from.width, from.height) + 2 * padding(&geometry) < filter.size) {
        loom_fail(network->error, "a filter of %dx%d does not fit features of %dx%d", filter.size,
                  filter.size, from.width, from.height);
        return NULL;
    }
    Extent to = {output_width(&geometry), output_height(&geometry), filter.channels};
    size_t terms = (size_t)NORM_TERMS * filter.channels;
    Block *self = network_add_layer(network, &kind, &input, 1, to, extent_floats(to) + terms);
    if (!self)
        return NULL;
    self->activation = filter.activation;
    self->convolution.geometry = geometry;
    self->norm.channels = filter.channels;
    self->groups = MAX(filter.groups, 1);
    size_t dense_bytes = fan_in(&geometry) * filter.channels * sizeof(float);
    if (self->groups > 1 &&
        !(self->dense = arena_alloc(&network->arena, dense_bytes, network->error)))
        return NULL;
    self->stored_terms = arena_alloc(&network->arena, terms * sizeof(float), network->error);
    return self->stored_terms && declare(self, network, name, filter) ? self : NULL;
}

Value *add_named_block(Network *network, const char *name, const char *norm, Value *input,
                       Filter filter)
{
    Block *self = add(network, name, input, filter);
    if (!self || (*norm && !norm_declare(&self->norm, &network->parameters, norm, network->error)))
        return NULL;
    return self->layer.output;
}

Value *add_convolution(Network *network, const char *name, Value *input, Filter filter)
{
    return add_named_block(network, name, "", input, filter);
}

Value *add_block(Network *network, const char *name, Value *input, Filter filter)
{
    char convolution[PARAMETER_NAME_BYTES];
    char norm[PARAMETER_NAME_BYTES];
    return add_named_block(network, join_names(convolution, name, "conv"),
                           join_names(norm, name, "norm"), input, filter);
}
