/*
 * Convolution, bias or batch norm, activation, and perhaps a shortcut's sum. It saves the norm's
 * terms, and then the bare sums.
 *
 * In training, a convolution whose only reader is pointwise or depthwise is "deferred": its output
 * holds the bare sums, and the reader takes the other steps, forward and backward, in cache.
 */
#include "nn/cpu/convolution.h"

#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "nn/cpu/executors.h"
#include "nn/panels.h"
#include "nn/separable.h"

enum {
    SHORTCUT_FLOATS = 1 << 16,
    MOST_DENSE_SIZE = 31,
};

static Method method_of(const Operation *operation)
{
    LoomAxis x = operation->convolution.window.x, y = operation->convolution.window.y;
    if (operation->products == ELEMENT_INT8)
        return METHOD_INT8;
    if (memcmp(&x, &y, sizeof x) != 0 || x.dilation > 1 || x.before != x.after ||
        x.before >= x.size || MAX(x.size, x.stride) > MOST_DENSE_SIZE)
        return METHOD_GENERAL;
    if (operation->convolution.groups > 1)
        return is_depthwise(operation) ? METHOD_DEPTHWISE : METHOD_GENERAL;
    /* A linear layer has no rows to share among cores; a dense convolution shares its columns. */
    bool linear = extent_pixels(operation->output->extent) == 1;
    return x.size == 1 && x.stride == 1 && !linear ? METHOD_POINTWISE : METHOD_DENSE;
}

static bool is_separable(const ConvolutionState *self)
{
    return self->method == METHOD_POINTWISE || self->method == METHOD_DEPTHWISE;
}

static size_t term_floats(const Operation *operation)
{
    return (size_t)ROUND_UP(NORM_TERMS * operation->convolution.norm.channels, PANEL_UNIT);
}

static bool supports(const Operation *operation, Element products)
{
    if (products == ELEMENT_INT8)
        return int8_suits(operation);
    return products == ELEMENT_BFLOAT16 && isa_has_bfloat16() &&
           method_of(operation) != METHOD_GENERAL;
}

static void defer_producer(Operation *operation)
{
    ConvolutionState *self = operation->state;
    Operation *producer = operation->inputs[0]->producer;
    if (!is_separable(self) || !producer || producer->type != OPERATION_CONVOLUTION ||
        producer->inputs[ADDEND] || producer->output->readers > 1)
        return;
    ConvolutionState *fed = producer->state;
    self->feeder = producer;
    fed->deferred = true;
    fed->bfloat16_sums = self->convolution.bfloat16 && is_separable(fed) &&
                         producer->output->extent.channels % PANEL_UNIT == 0;
    producer->saved_floats = term_floats(producer);
}

static bool begin(Operation *operation, LoomNetwork *network)
{
    ConvolutionState *self = operation->state;
    Extent from = operation->inputs[0]->extent;
    LoomAxis axis = operation->convolution.window.x;
    self->method = method_of(operation);
    self->convolution.geometry =
        (Geometry){.width = from.width,
                   .height = from.height,
                   .bins = 1,
                   .inputs = self->method == METHOD_DEPTHWISE ? 1 : from.channels,
                   .outputs = operation->output->extent.channels,
                   .size = axis.size,
                   .stride = axis.stride,
                   .trim = axis.size / 2 - axis.before};
    self->convolution.bfloat16 = operation->products == ELEMENT_BFLOAT16;
    operation->learns = operation->convolution.weight->gradient;
    operation->saved_floats = term_floats(operation) + tensor_values(operation->output);
    defer_producer(operation);
    if (self->method == METHOD_INT8 && network->precision == LOOM_INT8_CALIBRATED &&
        !(self->int8.calibration = calibration_new(operation, network)))
        return false;
    self->stored_terms =
        arena_alloc(&network->arena, term_floats(operation) * sizeof(float), network->error);
    return self->stored_terms;
}

static bool prepare(Operation *operation, const LoomNetwork *network, LoomError *error)
{
    ConvolutionState *self = operation->state;
    LoomParameter *weight = operation->convolution.weight;
    bool turned = network->gets_gradients && self->method != METHOD_DEPTHWISE;
    norm_use_stored(&operation->convolution.norm, self->stored_terms);
    if (!(self->method == METHOD_INT8 ? int8_prepare(&self->int8, operation, error)
          : self->method == METHOD_GENERAL
              ? general_prepare(&self->general, operation, turned, error)
              : convolution_prepare(&self->convolution, weight->values,
                                    PASS_FORWARD | (turned ? PASS_BACKWARD : 0), error)))
        return false;
    if (!self->int8.calibration)
        parameter_release(&network->parameters, weight);
    return true;
}

static bool measures(const Operation *operation, const OperationPass *pass)
{
    return pass->mode == MODE_LEARN && operation->convolution.norm.weight;
}

static float *terms_of(const Operation *operation, const OperationPass *pass, float *saved)
{
    return measures(operation, pass) ? saved : ((ConvolutionState *)operation->state)->stored_terms;
}

static Epilogue epilogue_of(const Operation *operation, const OperationPass *pass, float *saved)
{
    return norm_epilogue(&operation->convolution.norm, terms_of(operation, pass, saved),
                         operation->convolution.activation);
}

static float *sums_of(const Operation *operation, const OperationPass *pass)
{
    const ConvolutionState *self = operation->state;
    return self->deferred ? pass->output : pass->saved + term_floats(operation);
}

static size_t pixels_of(const Operation *operation, const OperationPass *pass)
{
    return pass->samples * extent_pixels(operation->output->extent);
}

static Operand operand_of(const LoomTensor *tensor, const float *values)
{
    Extent extent = tensor->extent;
    return (Operand){values, extent.width, extent.height, 1, .channels = extent.channels};
}

/* `pending` is room for what the feeder has left undone. */
static Separable separable_of(const Operation *operation, const OperationPass *pass,
                              Epilogue *pending)
{
    ConvolutionState *self = operation->state;
    Separable separable = {&self->convolution, self->method == METHOD_DEPTHWISE, pass->samples,
                           operand_of(operation->inputs[0], pass->inputs[0]),
                           self->bfloat16_sums && pass->mode != MODE_INFER};
    if (self->feeder && pass->mode != MODE_INFER) {
        *pending = epilogue_of(self->feeder, pass, pass->input_saved);
        separable.input.epilogue = pending;
        separable.input.bfloat16 = ((ConvolutionState *)self->feeder->state)->bfloat16_sums;
    }
    return separable;
}

static bool convolve_separable(Operation *operation, const OperationPass *pass,
                               const Finish *finish, float *result, LoomError *error)
{
    Norm *norm = &operation->convolution.norm;
    Epilogue pending;
    Separable separable = separable_of(operation, pass, &pending);
    if (!measures(operation, pass))
        return separable_forward(&separable, finish, result, NULL, error);
    Moments moments;
    if (!norm_begin_moments(norm, separable_forward_bands(&separable), 1, &moments, error) ||
        !separable_forward(&separable, finish, result, &moments, error))
        return false;
    norm_use_moments(norm, &moments, pass->saved);
    return true;
}

/* Where the norm measures the batch, this also sets its terms. */
static bool convolve(Operation *operation, const OperationPass *pass, const Finish *finish,
                     float *result, LoomError *error)
{
    ConvolutionState *self = operation->state;
    if (is_separable(self))
        return convolve_separable(operation, pass, finish, result, error);
    return (self->method == METHOD_GENERAL
                ? general_forward(&self->general, operation, pass, finish, result, error)
                : convolution_forward(&self->convolution, pass->samples, pass->inputs[0], finish,
                                      result, error)) &&
           (!measures(operation, pass) ||
            norm_use_batch(&operation->convolution.norm, pixels_of(operation, pass), 1, result,
                           pass->saved, error));
}

static bool forward(Operation *operation, const OperationPass *pass, LoomError *error)
{
    ConvolutionState *self = operation->state;
    Finish finish = {epilogue_of(operation, pass, pass->saved), pass->inputs[ADDEND],
                     operation->convolution.after};
    if (self->method == METHOD_INT8)
        return int8_forward(&self->int8, operation, pass, &finish, error);
    if (pass->mode == MODE_INFER)
        return convolve(operation, pass, &finish, pass->output, error);
    if (!convolve(operation, pass, &(Finish){0}, sums_of(operation, pass), error))
        return false;
    if (!self->deferred)
        norm_forward(&operation->convolution.norm, &finish, pixels_of(operation, pass),
                     sums_of(operation, pass), pass->output);
    return true;
}

typedef struct {
    const OperationPass *pass;
    LoomActivation after;
    size_t floats;
} Shortcut;

static void shortcut_backward(void *context, size_t chunk)
{
    const Shortcut *job = context;
    const OperationPass *pass = job->pass;
    const ChannelwiseKernels *kernels = PICK_KERNELS(channelwise);
    size_t at = chunk * SHORTCUT_FLOATS;
    size_t count = MIN(job->floats - at, SHORTCUT_FLOATS);
    float *gradient = pass->output_gradient + at;
    if (job->after)
        kernels->hinge_backward(count, job->after, (const float *)pass->output + at, gradient);
    if (pass->accumulate[ADDEND])
        kernels->add(count, gradient, pass->input_gradients[ADDEND] + at);
    else if (pass->input_gradients[ADDEND])
        memcpy(pass->input_gradients[ADDEND] + at, gradient, count * sizeof *gradient);
}

static bool backward_separable(const Operation *operation, const OperationPass *pass,
                               const Blend *blend, LoomError *error)
{
    const ConvolutionState *self = operation->state;
    Epilogue pending;
    Separable separable = separable_of(operation, pass, &pending);
    SeparableGradients gradients = {operand_of(operation->output, pass->output_gradient),
                                    operation->convolution.weight->gradient,
                                    pass->input_gradients[0], .accumulate = pass->accumulate[0]};
    gradients.output_gradient.blend = blend;
    gradients.output_gradient.x = sums_of(operation, pass);
    gradients.output_gradient.bfloat16 = self->bfloat16_sums;
    if (self->feeder) {
        ConvolutionState *fed = self->feeder->state;
        Norm *norm = &self->feeder->convolution.norm;
        fed->summed_parts = separable_backward_bands(&separable);
        gradients.means = norm_means(norm, terms_of(self->feeder, pass, pass->input_saved));
        if (!(gradients.sums = norm_gradient_sums(norm, fed->summed_parts, error)))
            return false;
    }
    return separable_backward(&separable, &gradients, error);
}

static bool backward_dense(const Operation *operation, const OperationPass *pass, LoomError *error)
{
    ConvolutionState *self = operation->state;
    float *weight_gradient = operation->convolution.weight->gradient;
    return (!weight_gradient ||
            convolution_backward_weights(&self->convolution, pass->samples, pass->inputs[0],
                                         pass->output_gradient, weight_gradient, error)) &&
           (!pass->input_gradients[0] ||
            convolution_backward_input(&self->convolution, pass->samples, pass->output_gradient,
                                       pass->accumulate[0], pass->input_gradients[0], error));
}

static bool backward(Operation *operation, const OperationPass *pass, LoomError *error)
{
    ConvolutionState *self = operation->state;
    ConvolutionAttributes *own = &operation->convolution;
    size_t pixels = pixels_of(operation, pass);
    const float *terms = terms_of(operation, pass, pass->saved), *sums = sums_of(operation, pass);
    Shortcut shortcut = {pass, own->after, pixels * own->norm.channels};
    if (operation->inputs[ADDEND])
        cores_split(DIVIDE_UP(shortcut.floats, SHORTCUT_FLOATS), shortcut_backward, &shortcut);
    if (!self->deferred &&
        !(self->summed_parts = norm_activation_backward(&own->norm, terms, own->activation, pixels,
                                                        sums, pass->output_gradient, error)))
        return false;
    Blend blend = norm_settle_gradient(&own->norm, terms, pass->mode == MODE_LEARN,
                                       self->summed_parts, pixels);
    if (is_separable(self))
        return backward_separable(operation, pass, &blend, error);
    norm_blend(&own->norm, &blend, pixels, sums, pass->output_gradient);
    return self->method == METHOD_GENERAL ? general_backward(&self->general, operation, pass, error)
                                          : backward_dense(operation, pass, error);
}

static void free_state(Operation *operation)
{
    ConvolutionState *self = operation->state;
    convolution_free(&self->convolution);
    general_free(&self->general);
    int8_free(&self->int8);
    free(operation->convolution.norm.sums.data);
}

const Executor cpu_convolution = {.state_bytes = sizeof(ConvolutionState),
                                  .sets_gradients = true,
                                  .supports = supports,
                                  .begin = begin,
                                  .prepare = prepare,
                                  .forward = forward,
                                  .backward = backward,
                                  .free = free_state};
