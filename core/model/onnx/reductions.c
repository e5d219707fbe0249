/* The operators that work across axes: means, maxima, norms and softmax. */
#include <math.h>

#include "model/onnx/import.h"

static unsigned axes_from(int first, int rank)
{
    return (1U << rank) - (1U << MIN(first, rank));
}

/* As weight norms need. `shape` is the result's. */
static Value pooled_constant(Import *import, const Value *value, Shape shape, bool largest)
{
    size_t count = count_of(import, value->shape), kept = count_of(import, shape);
    double *numbers = allocate(import, kept, sizeof *numbers);
    double *results = allocate(import, kept, sizeof *results);
    for (size_t i = 0; i < kept; i++) {
        numbers[i] = (double)i;
        results[i] = largest ? -INFINITY : 0;
    }
    Value places = expanded(import, constant_of(import, shape, numbers, true), value->shape);
    const double *given = doubles_of(import, value), *place = doubles_of(import, &places);
    for (size_t i = 0; i < count; i++) {
        double *result = &results[(size_t)place[i]];
        *result =
            largest ? fmax(*result, given[i]) : *result + given[i] * (double)kept / (double)count;
    }
    return constant_of(import, shape, results, false);
}

/* The axes become the pixels of a global pool, and stay with the size 1. */
static Value pooled(Import *import, Value *value, unsigned axes, Reduction reduction)
{
    bool largest = reduction == LARGEST || reduction == SMALLEST;
    Shape shape = value->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes >> axis & 1)
            shape.sizes[axis] = 1;
    if (value->layer == CONSTANT)
        return pooled_constant(import, value, shape, largest);
    if (axes & 1 && import->batch > 1)
        refuse(import, "evloom cannot work across the samples of a batch");
    Layout layout = layout_with_channels(import, value, ~axes);
    Value own = *value;
    ModelLayer layer = {MODEL_AVERAGE, .sources = {place(import, &own, layout)}, .source_count = 1,
                        .largest = largest, .summed = !largest && reduction != MEAN};
    return emit(import, layer, shape, layout);
}

Value reduced(Import *import, Reduction reduction, Value *value, unsigned axes)
{
    Value terms = *value;
    if (reduction == LENGTH || reduction == ABSOLUTE_SUM)
        terms =
            combined(import, reduction == LENGTH ? FUNCTION_MULTIPLY : FUNCTION_ABS, value, value);
    else if (reduction == SMALLEST)
        terms = with_number(import, FUNCTION_MULTIPLY, *value, -1);
    Value result = pooled(import, &terms, axes, reduction);
    double count = (double)count_of(import, value->shape) / (double)count_of(import, result.shape);
    if (reduction != MEAN && reduction != LARGEST)
        result = with_number(import, FUNCTION_MULTIPLY, result, reduction == SMALLEST ? -1 : count);
    return reduction == LENGTH ? combined(import, FUNCTION_ROOT, &result, &result) : result;
}

Value without_axes(Import *import, Value value, unsigned axes)
{
    Shape shape = {0};
    for (int axis = 0; axis < value.shape.rank; axis++)
        if (!(axes >> axis & 1) || integer_attribute(import, "keepdims", 1))
            shape.sizes[shape.rank++] = value.shape.sizes[axis];
    return reshaped(import, value, shape);
}

/* Only shape arithmetic needs it. */
static Value product_of(Import *import, const Value *value)
{
    if (value->shape.rank != 1)
        refuse(import, "evloom multiplies only a list of sizes");
    const double *factors = doubles_of(import, value);
    double product = 1;
    for (int i = 0; i < value->shape.sizes[0]; i++)
        product *= factors[i];
    Value result = with_rank(scalar(import, product), 1);
    result.whole = value->whole;
    return result;
}

static Value read_reduction(Import *import)
{
    Value *value = input(import, 0);
    int rank = value->shape.rank;
    unsigned axes = axes_of(import, integers(import, "axes", 1), rank);
    if (!axes && !integer_attribute(import, "noop_with_empty_axes", 0))
        axes = axes_from(0, rank);
    Value result = import->variant == PRODUCT ? product_of(import, value)
                                              : reduced(import, import->variant, value, axes);
    result.whole = value->whole && import->variant != MEAN;
    return without_axes(import, result, axes);
}

static Value read_global_pool(Import *import)
{
    Value *value = input(import, 0);
    return reduced(import, import->variant, value, axes_from(2, value->shape.rank));
}

/* An input with a value for each channel, shaped to go with the first input. */
static Value of_channels(Import *import, size_t index)
{
    Shape shape = {MAX(input(import, 0)->shape.rank - 1, 1), {1, 1, 1, 1, 1, 1, 1, 1}};
    shape.sizes[0] = (int)count_of(import, input(import, index)->shape);
    return reshaped(import, *input(import, index), shape);
}

static Value scaled_and_shifted(Import *import, Value *value, Value scale, Value shift)
{
    Value scaled = combined(import, FUNCTION_MULTIPLY, value, &scale);
    return combined(import, FUNCTION_ADD, &scaled, &shift);
}

static Value deviation_of(Import *import, Value variance)
{
    variance =
        with_number(import, FUNCTION_ADD, variance, number_attribute(import, "epsilon", 1e-5F));
    return combined(import, FUNCTION_ROOT, &variance, &variance);
}

static Value read_batch_norm(Import *import)
{
    if (integer_attribute(import, "training_mode", 0))
        refuse(import, "it was exported in training mode; call eval() on the model first");
    Value scale = of_channels(import, 1), shift = of_channels(import, 2);
    Value mean = of_channels(import, 3), deviation = deviation_of(import, of_channels(import, 4));
    scale = combined(import, FUNCTION_DIVIDE, &scale, &deviation);
    mean = combined(import, FUNCTION_MULTIPLY, &mean, &scale);
    return scaled_and_shifted(import, input(import, 0), scale,
                              combined(import, FUNCTION_SUBTRACT, &shift, &mean));
}

static Value standardised(Import *import, Value *value, unsigned axes)
{
    Value mean = pooled(import, value, axes, MEAN);
    Value centred = combined(import, FUNCTION_SUBTRACT, value, &mean);
    Value squares = combined(import, FUNCTION_MULTIPLY, &centred, &centred);
    Value deviation = deviation_of(import, pooled(import, &squares, axes, MEAN));
    return combined(import, FUNCTION_DIVIDE, &centred, &deviation);
}

/* InstanceNormalization has a group for each channel. */
static Value read_group_norm(Import *import)
{
    Value *value = input(import, 0), result;
    Shape shape = value->shape;
    if (attribute(import, "num_groups")) {
        int groups = MAX(integer_attribute(import, "num_groups", 1), 1);
        result = reshaped(import, *value,
                          (Shape){3, {1, groups, (int)count_of(import, shape) / groups}});
        result = reshaped(import, standardised(import, &result, 1U << 2), shape);
    } else {
        result = standardised(import, value, axes_from(2, shape.rank));
    }
    return scaled_and_shifted(import, &result, of_channels(import, 1), of_channels(import, 2));
}

static Value across_channels(Import *import, ModelLayer layer, unsigned axes)
{
    Value *value = input(import, 0);
    Layout layout = layout_with_channels(import, value, axes);
    layer.sources[layer.source_count++] = place(import, value, layout);
    return emit(import, layer, value->shape, layout);
}

static Value read_layer_norm(Import *import)
{
    int rank = input(import, 0)->shape.rank;
    int axis = axis_of(import, integer_attribute(import, "axis", -1), rank);
    ModelLayer layer = {MODEL_LAYER_NORM, .epsilon = number_attribute(import, "epsilon", 1e-5F)};
    Value result = across_channels(import, layer, axes_from(axis, rank));
    return scaled_and_shifted(import, &result, *input(import, 1),
                              has_input(import, 2) ? *input(import, 2) : scalar(import, 0));
}

/* Before operator set 13, all the later axes counted too. */
static unsigned softmax_axes(Import *import)
{
    int rank = input(import, 0)->shape.rank;
    bool early = import->version < 13;
    int axis = axis_of(import, integer_attribute(import, "axis", early ? 1 : -1), rank);
    return early ? axes_from(axis, rank) : 1U << axis;
}

static Value read_softmax(Import *import)
{
    return across_channels(import, (ModelLayer){.type = MODEL_SOFTMAX}, softmax_axes(import));
}

static Value read_log_softmax(Import *import)
{
    unsigned axes = softmax_axes(import);
    Value largest = pooled(import, input(import, 0), axes, LARGEST);
    Value lowered = combined(import, FUNCTION_SUBTRACT, input(import, 0), &largest);
    Value total = combined(import, FUNCTION_EXP, &lowered, &lowered);
    total = reduced(import, SUM, &total, axes);
    total = combined(import, FUNCTION_LOG, &total, &total);
    return combined(import, FUNCTION_SUBTRACT, &lowered, &total);
}

const Operator reduction_operators[] = {
    {"BatchNormalization", read_batch_norm, 0},
    {"GlobalAveragePool", read_global_pool, MEAN},
    {"GlobalMaxPool", read_global_pool, LARGEST},
    {"GroupNormalization", read_group_norm, 0},
    {"InstanceNormalization", read_group_norm, 0},
    {"LayerNormalization", read_layer_norm, 0},
    {"LogSoftmax", read_log_softmax, 0},
    {"ReduceL1", read_reduction, ABSOLUTE_SUM},
    {"ReduceL2", read_reduction, LENGTH},
    {"ReduceMax", read_reduction, LARGEST},
    {"ReduceMean", read_reduction, MEAN},
    {"ReduceMin", read_reduction, SMALLEST},
    {"ReduceProd", read_reduction, PRODUCT},
    {"ReduceSum", read_reduction, SUM},
    {"Softmax", read_softmax, 0},
    {0},
};
