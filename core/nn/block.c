/*
 * Convolution, bias or batch norm, activation, and perhaps a shortcut's sum.
 *
 * In training, a block whose only reader is a light one is "deferred": its output holds the
 * convolution's bare sums, and the reader takes the other steps, forward and backward, in cache.
 * In bfloat16 those sums and their gradient are narrow, if both blocks are light.
 */
#include "nn/block.h"

#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/layers.h"
#include "nn/light.h"
#include "nn/panels.h"

enum {
    INPUT,
    ADDEND
};
enum {
    SHORTCUT_FLOATS = 1 << 16
};

/* Its notes are the norm's terms, and then the sums unless it is deferred. */
typedef struct Block {
    Layer layer;
    Activation activation, after;
    LoomParameter *weight;
    Convolution convolution;
    Norm norm;
    float *stored_terms;
    bool depthwise, deferred;
    bool narrow;          /* in training its sums and their gradient are in bfloat16 */
    struct Block *feeder; /* the deferred block that it reads */
    size_t summed_parts;  /* of the norm's sums of gradients */
    int groups;           /* unless it is depthwise, they run as a dense filter with zeros */
    float *dense;         /* that filter, or its gradient */
} Block;

static const LayerKind kind;

static bool is_light(const Block *self)
{
    return self->depthwise || is_pointwise(&self->convolution.geometry);
}

static size_t term_floats(const Block *self)
{
    return (size_t)ROUND_UP(NORM_TERMS * self->norm.channels, 16);
}

static bool settle(Layer *layer)
{
    Block *self = (Block *)layer;
    Layer *producer = layer->inputs[INPUT]->producer;
    if (is_light(self) && producer && producer->kind == &kind && !producer->inputs[ADDEND] &&
        producer->output->readers == 1) {
        self->feeder = (Block *)producer;
        self->feeder->deferred = true;
        self->feeder->narrow = self->convolution.bfloat16 && isa_has_bfloat16() &&
                               is_light(self->feeder) &&
                               self->feeder->norm.channels % PANEL_UNIT == 0;
        producer->note_floats = term_floats(self->feeder);
    }
    return true;
}

bool block_take_sum(Layer *layer, Value *addend, Activation after)
{
    Block *self = (Block *)layer;
    if (layer->kind != &kind || self->depthwise || layer->inputs[ADDEND] ||
        !is_hinge(self->activation) || !is_hinge(after))
        return false;
    layer->inputs[ADDEND] = addend;
    self->after = after;
    return true;
}

static bool prepare(Layer *layer, const Network *network, LoomError *error)
{
    Block *self = (Block *)layer;
    bool turned = network->gets_gradients && !self->depthwise;
    if (self->dense)
        weights_spread_groups(&self->convolution.geometry, self->groups, self->weight->values,
                              self->dense);
    if (!convolution_prepare(&self->convolution, self->dense ? self->dense : self->weight->values,
                             PASS_FORWARD | (turned ? PASS_BACKWARD : 0), error))
        return false;
    parameter_release(&network->parameters, self->weight);
    norm_use_stored(&self->norm, self->stored_terms);
    return true;
}

static bool measures(const Block *self, const LayerPass *pass)
{
    return pass->mode == MODE_LEARN && self->norm.weight;
}

static float *terms_of(const Block *self, const LayerPass *pass, float *notes)
{
    return measures(self, pass) ? notes : self->stored_terms;
}

static float *sums_of(const Block *self, const LayerPass *pass)
{
    return self->deferred ? pass->output : pass->notes + term_floats(self);
}

static Operand operand_of(const Value *value, const float *values)
{
    Extent extent = value->extent;
    return (Operand){values, extent.width, extent.height, 1, .channels = extent.channels};
}

/* `pending` is room for what the feeder has left undone. */
static Light light_of(Block *self, const LayerPass *pass, Epilogue *pending)
{
    Light light = {&self->convolution, self->depthwise, pass->samples,
                   operand_of(self->layer.inputs[INPUT], pass->inputs[INPUT]),
                   self->narrow && pass->mode != MODE_INFER};
    const Block *feeder = self->feeder;
    if (feeder && pass->mode != MODE_INFER) {
        *pending = norm_epilogue(&feeder->norm, terms_of(feeder, pass, pass->input_notes),
                                 feeder->activation);
        light.input.epilogue = pending;
        light.input.narrow = feeder->narrow;
    }
    return light;
}

/* Where the norm measures the batch, this also sets its terms. */
static bool convolve(Block *self, const LayerPass *pass, const Finish *finish, float *result,
                     LoomError *error)
{
    size_t pixels = pass->samples * extent_pixels(self->layer.output->extent);
    if (!is_light(self))
        return convolution_forward(&self->convolution, pass->samples, pass->inputs[INPUT], finish,
                                   result, error) &&
               (!measures(self, pass) ||
                norm_use_batch(&self->norm, pixels, 1, result, pass->notes, error));
    Epilogue pending;
    Light light = light_of(self, pass, &pending);
    if (!measures(self, pass))
        return light_forward(&light, finish, result, NULL, error);
    Moments moments;
    if (!norm_begin_moments(&self->norm, light_forward_bands(&light), 1, &moments, error) ||
        !light_forward(&light, finish, result, &moments, error))
        return false;
    norm_use_moments(&self->norm, &moments, pass->notes);
    return true;
}

static bool forward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    Block *self = (Block *)layer;
    Finish finish = {
        norm_epilogue(&self->norm, terms_of(self, pass, pass->notes), self->activation),
        pass->inputs[ADDEND], self->after};
    if (pass->mode == MODE_INFER)
        return convolve(self, pass, &finish, pass->output, error);
    if (!convolve(self, pass, &(Finish){0}, sums_of(self, pass), error))
        return false;
    if (!self->deferred)
        norm_forward(&self->norm, &finish, pass->samples * extent_pixels(layer->output->extent),
                     sums_of(self, pass), pass->output);
    return true;
}

typedef struct {
    const LayerPass *pass;
    Activation after;
    size_t floats;
} Shortcut;

static void shortcut_backward(void *context, size_t chunk)
{
    const Shortcut *job = context;
    const LayerPass *pass = job->pass;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    size_t at = chunk * SHORTCUT_FLOATS;
    size_t count = MIN(job->floats - at, SHORTCUT_FLOATS);
    float *gradient = pass->output_gradient + at;
    if (job->after)
        kernels->hinge_backward(count, job->after, pass->output + at, gradient);
    if (pass->accumulate[ADDEND])
        kernels->add(count, gradient, pass->input_gradients[ADDEND] + at);
    else if (pass->input_gradients[ADDEND])
        memcpy(pass->input_gradients[ADDEND] + at, gradient, count * sizeof *gradient);
}

static bool backward_light(Block *self, const LayerPass *pass, const Blend *blend,
                           float *weight_gradient, LoomError *error)
{
    Epilogue pending;
    Light light = light_of(self, pass, &pending);
    LightGradients gradients = {operand_of(self->layer.output, pass->output_gradient),
                                weight_gradient, pass->input_gradients[INPUT],
                                .accumulate = pass->accumulate[INPUT]};
    gradients.output_gradient.blend = blend;
    gradients.output_gradient.x = sums_of(self, pass);
    gradients.output_gradient.narrow = self->narrow;
    Block *feeder = self->feeder;
    if (feeder) {
        feeder->summed_parts = light_backward_bands(&light);
        gradients.means = norm_means(&feeder->norm, terms_of(feeder, pass, pass->input_notes));
        if (!(gradients.sums = norm_gradient_sums(&feeder->norm, feeder->summed_parts, error)))
            return false;
    }
    return light_backward(&light, &gradients, error);
}

static bool backward_heavy(Block *self, const LayerPass *pass, const Blend *blend,
                           float *weight_gradient, LoomError *error)
{
    float *gradient = pass->output_gradient;
    norm_blend(&self->norm, blend, pass->samples * extent_pixels(self->layer.output->extent),
               sums_of(self, pass), gradient);
    return (!weight_gradient ||
            convolution_backward_weights(&self->convolution, pass->samples, pass->inputs[INPUT],
                                         gradient, weight_gradient, error)) &&
           (!pass->input_gradients[INPUT] ||
            convolution_backward_input(&self->convolution, pass->samples, gradient,
                                       pass->accumulate[INPUT], pass->input_gradients[INPUT],
                                       error));
}

static bool backward(Layer *layer, const LayerPass *pass, LoomError *error)
{
    Block *self = (Block *)layer;
    size_t pixels = pass->samples * extent_pixels(layer->output->extent);
    const float *terms = terms_of(self, pass, pass->notes);
    Shortcut shortcut = {pass, self->after, pixels * self->norm.channels};
    if (layer->inputs[ADDEND])
        cores_split(DIVIDE_UP(shortcut.floats, SHORTCUT_FLOATS), shortcut_backward, &shortcut);
    if (!self->deferred && !(self->summed_parts = norm_activation_backward(
                                 &self->norm, terms, self->activation, pixels, sums_of(self, pass),
                                 pass->output_gradient, error)))
        return false;
    Blend blend = norm_settle_gradient(&self->norm, terms, pass->mode == MODE_LEARN,
                                       self->summed_parts, pixels);
    float *weight_gradient = self->weight->gradient;
    if (weight_gradient && self->dense)
        weight_gradient =
            memset(self->dense, 0, self->weight->count * self->groups * sizeof(float));
    if (!(is_light(self) ? backward_light : backward_heavy)(self, pass, &blend, weight_gradient,
                                                            error))
        return false;
    if (weight_gradient && self->dense)
        weights_add_groups(&self->convolution.geometry, self->groups, self->weight->gradient,
                           self->dense);
    return true;
}

static void free_block(Layer *layer)
{
    Block *self = (Block *)layer;
    convolution_free(&self->convolution);
    free(self->norm.sums.data);
}

static const LayerKind kind = {sizeof(Block),      .sets_gradients = true, .settle = settle,
                               .prepare = prepare, .forward = forward,     .backward = backward,
                               .free = free_block};

static bool declare(Block *self, Network *network, const char *name, Filter filter)
{
    const Geometry *geometry = &self->convolution.geometry;
    LoomParameterSpec weight =
        weight_spec(filter.channels, geometry->inputs / self->groups, filter.size);
    if (filter.flat)
        weight.shape = (LoomShape){2, {filter.channels, (int64_t)fan_in(geometry)}};
    weight.per_class = filter.per_class;
    self->weight = parameter_declare(&network->parameters, name, weight, network->error);
    if (!self->weight)
        return false;
    self->layer.learns = self->weight->gradient;
    network->weight_floats += self->weight->count;
    if (!filter.bias)
        return true;
    LoomParameterSpec bias = bias_spec(weight);
    if (filter.bias_start != 0) {
        bias.centre = filter.bias_start;
        bias.spread = 0;
    }
    self->norm.offset = parameter_declare(&network->parameters, name, bias, network->error);
    return self->norm.offset;
}

static Block *add(Network *network, Value *input, Filter filter)
{
    Extent from = input->extent;
    bool depthwise = filter.groups == from.channels && filter.groups == filter.channels;
    Geometry geometry = {
        from.width,  from.height,   1,          depthwise ? 1 : from.channels, filter.channels,
        filter.size, filter.stride, filter.trim};
    if (MIN(from.width, from.height) + 2 * padding(&geometry) < filter.size) {
        loom_fail(network->error, "a filter of %dx%d does not fit features of %dx%d", filter.size,
                  filter.size, from.width, from.height);
        return NULL;
    }
    Extent to = {output_width(&geometry), output_height(&geometry), filter.channels};
    Block *self = network_add_layer(network, &kind, &input, 1, to, extent_floats(to));
    if (!self)
        return NULL;
    self->activation = filter.activation;
    self->convolution.geometry = geometry;
    self->convolution.bfloat16 = network->bfloat16;
    self->norm.channels = filter.channels;
    self->depthwise = depthwise;
    self->groups = depthwise ? 1 : MAX(filter.groups, 1);
    self->layer.note_floats += term_floats(self);
    size_t dense_bytes = fan_in(&geometry) * filter.channels * sizeof(float);
    if (self->groups > 1 &&
        !(self->dense = arena_alloc(&network->arena, dense_bytes, network->error)))
        return NULL;
    self->stored_terms =
        arena_alloc(&network->arena, term_floats(self) * sizeof(float), network->error);
    return self->stored_terms ? self : NULL;
}

Value *add_named_block(Network *network, const char *name, const char *norm, Value *input,
                       Filter filter)
{
    Block *self = input ? add(network, input, filter) : NULL;
    if (!self || !declare(self, network, name, filter) ||
        (*norm && !norm_declare(&self->norm, &network->parameters, norm, network->error)))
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
