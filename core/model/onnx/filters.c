/* The operators with weights or windows: convolutions, matrix products and pools. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "model/onnx/import.h"

static Value *image_input(Import *import)
{
    Value *value = input(import, 0);
    if (value->shape.rank < 3 || value->shape.rank > 4 || value->shape.sizes[0] != 1)
        refuse(import, "evloom has it only in 1-D and 2-D, and with no other axis folded into the "
                       "batch" TRY_PYTHON);
    return value;
}

/* Of a list with a number for each spatial axis, or for each end of them. */
static int item_of(Import *import, const char *name, int index, int count, int fallback)
{
    Integers list = integers(import, name, NO_INPUT);
    if (list.count && list.count != (size_t)count)
        refuse(import, "%s must have %d numbers", name, count);
    int item = list.count ? list.items[index] : fallback;
    if (item < MIN(fallback, 1) || item > LOOM_MAX_SIDE)
        refuse(import, "%s may not be %d", name, item);
    return item;
}

/* `weights` gives the size, if there are any. */
static LoomAxis axis_along(Import *import, Shape from, const Value *weights, int axis)
{
    int count = from.rank - 2, index = axis - 2, length = from.sizes[axis];
    LoomAxis along = {
        weights ? weights->shape.sizes[axis] : item_of(import, "kernel_shape", index, count, 1),
        item_of(import, "strides", index, count, 1), item_of(import, "dilations", index, count, 1),
        item_of(import, "pads", index, 2 * count, 0),
        item_of(import, "pads", count + index, 2 * count, 0)};
    if (along.size < 1 || along.size > LOOM_MAX_SIDE)
        refuse(import, "a window may not have the size %d", along.size);
    const char *rule = text_attribute(import, "auto_pad", "NOTSET");
    if (strncmp(rule, "SAME", strlen("SAME")) == 0) {
        int zeros = MAX((length - 1) / along.stride * along.stride + axis_span(along) - length, 0);
        along.before = (zeros + (strcmp(rule, "SAME_LOWER") == 0)) / 2;
        along.after = zeros - along.before;
    }
    return along;
}

static LoomWindow window_of(Import *import, Shape from, const Value *weights)
{
    if (weights && weights->shape.rank != from.rank)
        refuse(import, "its weights must have %d axes", from.rank);
    return (LoomWindow){axis_along(import, from, weights, from.rank - 1),
                        from.rank == 4 ? axis_along(import, from, weights, 2)
                                       : (LoomAxis){1, 1, 1, 0, 0}};
}

static Shape shape_after(Shape shape, LoomWindow window, bool rounds_up)
{
    int last = shape.rank - 1;
    shape.sizes[last] = axis_outputs(window.x, shape.sizes[last], rounds_up);
    if (shape.rank == 4)
        shape.sizes[2] = axis_outputs(window.y, shape.sizes[2], rounds_up);
    return shape;
}

/* After PyTorch's module, where the exporter has kept that name. */
static void name_layer(const Import *import, char name[MODEL_NAME_BYTES])
{
    const char *weights = import->node->inputs[1], *end = strrchr(weights, '.');
    bool usable =
        end && end > weights && end - weights < MODEL_NAME_BYTES && strcmp(end, ".weight") == 0;
    for (const char *at = weights; usable && at < end; at++)
        usable = isalnum((unsigned char)*at) || *at == '_' || *at == '.';
    if (usable)
        snprintf(name, MODEL_NAME_BYTES, "%.*s", (int)(end - weights), weights);
    int number = 0;
    for (int i = 0; i <= model_last(import->model); i++)
        number += import->model->layers.items[i].type == MODEL_CONVOLUTION;
    while (!*name || model_find(import->model, name) != MODEL_INPUT)
        snprintf(name, MODEL_NAME_BYTES, "layers.%d", number++);
}

/* `shape` is the output's. The weights are in PyTorch's order; without a bias it gets zeros. */
static Value convolved(Import *import, Value *value, Layout layout, Shape shape, LoomFilter filter,
                       const Value *const parameters[2])
{
    ModelLayer layer = {MODEL_CONVOLUTION, .sources = {place(import, value, layout)},
                        .source_count = 1, .filter = filter};
    int inputs = layer_extent(import, layer.sources[0]).channels;
    count_of(import, shape);
    int outputs = layer.filter.channels = extent_in(layout, shape).channels;
    size_t count = count_of(import, parameters[0]->shape);
    double taps = (double)filter.window.x.size * filter.window.y.size;
    if (filter.groups < 1 || inputs % filter.groups || outputs % filter.groups ||
        (double)count * filter.groups != taps * inputs * outputs ||
        (parameters[1] && count_of(import, parameters[1]->shape) != (size_t)outputs))
        refuse(import, "its weights do not fit its input of %d channels", inputs);
    if ((import->model->weights += (int64_t)count) > MODEL_MAX_WEIGHTS)
        refuse(import, "a model may have at most %d weights", MODEL_MAX_WEIGHTS);
    layer.filter.bias = true;
    layer.weight = floats_of(import, parameters[0]);
    layer.bias = parameters[1] ? floats_of(import, parameters[1])
                               : allocate(import, (size_t)outputs, sizeof(float));
    name_layer(import, layer.name);
    return emit(import, layer, shape, layout);
}

static Value read_convolution(Import *import)
{
    Value *value = image_input(import);
    const Value *parameters[] = {input(import, 1), has_input(import, 2) ? input(import, 2) : NULL};
    LoomFilter filter = {.window = window_of(import, value->shape, parameters[0]),
                         .groups = integer_attribute(import, "group", 1)};
    Shape shape = shape_after(value->shape, filter.window, false);
    shape.sizes[1] = parameters[0]->shape.sizes[0];
    return convolved(import, value, image_layout(shape.rank), shape, filter, parameters);
}

/*
 * Along one axis of a transposed convolution. The outputs whose places leave the same remainder by
 * the stride are a plain convolution, with some of the taps. So this splits the weights' axis into
 * [phase][tap], and gives that convolution's window.
 */
static LoomAxis split_phases(Import *import, Value *weights, int axis, LoomAxis along, int spare)
{
    int taps = DIVIDE_UP(axis_span(along), along.stride);
    int *places = allocate(import, (size_t)taps * along.stride, sizeof *places);
    for (int i = 0; i < taps * along.stride; i++) {
        int reach = i / taps + (taps - 1 - i % taps) * along.stride;
        places[i] =
            reach % along.dilation || reach >= axis_span(along) ? -1 : reach / along.dilation;
    }
    *weights = picked(import, *weights, axis, places, taps * along.stride);
    return (LoomAxis){taps, 1, 1, taps - 1, taps - 1 + (spare > along.after)};
}

static Value read_transposed_convolution(Import *import)
{
    Value *value = image_input(import), weights = *input(import, 1);
    int groups = integer_attribute(import, "group", 1);
    if (value->shape.rank != 4 || groups < 1 || attribute(import, "output_shape") ||
        strstr(text_attribute(import, "auto_pad", ""), "SAME"))
        refuse(import, "evloom takes it only over two axes, with its padding written out");
    LoomWindow window = window_of(import, value->shape, &weights);
    LoomAxis x = window.x, y = window.y;
    int inputs = weights.shape.sizes[0] / groups, each = weights.shape.sizes[1];
    int spare[] = {item_of(import, "output_padding", 0, 2, 0),
                   item_of(import, "output_padding", 1, 2, 0)};
    LoomFilter filter = {.groups = groups};
    filter.window.y = split_phases(import, &weights, 2, y, spare[0]);
    filter.window.x = split_phases(import, &weights, 3, x, spare[1]);
    weights = reshaped(import, weights,
                       (Shape){7,
                               {groups, inputs, each, y.stride, filter.window.y.size, x.stride,
                                filter.window.x.size}});
    weights = transposed(weights, (int[]){0, 3, 5, 2, 1, 4, 6});
    Value bias = has_input(import, 2)
                     ? reshaped(import, *input(import, 2), (Shape){4, {groups, 1, 1, each}})
                     : scalar(import, 0);
    bias = expanded(import, bias, (Shape){4, {groups, y.stride, x.stride, each}});
    Shape shape = shape_after(value->shape, filter.window, false);
    shape.sizes[1] = (int)count_of(import, bias.shape);
    Value phases = convolved(import, value, image_layout(4), shape, filter,
                             (const Value *[]){&weights, &bias});
    int height = shape.sizes[2], width = shape.sizes[3];
    phases =
        reshaped(import, phases, (Shape){6, {groups, y.stride, x.stride, each, height, width}});
    Value result = reshaped(import, transposed(phases, (int[]){0, 3, 4, 1, 5, 2}),
                            (Shape){4, {1, groups * each, height * y.stride, width * x.stride}});
    for (int axis = 2; axis < 4; axis++) {
        LoomAxis along = axis == 2 ? y : x;
        int length = (value->shape.sizes[axis] - 1) * along.stride + axis_span(along) +
                     spare[axis - 2] - along.before - along.after;
        result = sliced(import, result, axis, along.before, 1, MAX(length, 0));
    }
    return result;
}

static Value with_last_two_swapped(Value value)
{
    int order[ONNX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7}, last = value.shape.rank - 1;
    order[last] = last - 1;
    order[last - 1] = last;
    return transposed(value, order);
}

/* Its matrices are rows of pixels. */
static int place_matrices(Import *import, Value value, Shape batch, Layout layout)
{
    for (int back = 1; back <= 2; back++)
        batch.sizes[batch.rank - back] = value.shape.sizes[value.shape.rank - back];
    value = expanded(import, value, batch);
    return place(import, &value, layout);
}

static Value multiplied(Import *import, Value left, Value right)
{
    int rank = left.shape.rank, other = right.shape.rank;
    if (MIN(rank, other) < 2 || left.shape.sizes[rank - 1] != right.shape.sizes[other - 2])
        refuse(import, "its inputs are not matrices that can be multiplied");
    Shape shape = left.shape, theirs = right.shape;
    shape.sizes[rank - 1] = right.shape.sizes[other - 1];
    if (right.layer == CONSTANT && other == 2) {
        Layout layout = layout_with_channels(import, &left, 1U << (rank - 1));
        LoomFilter filter = {.window = loom_square(1, 1, 0),
                             .groups = 1,
                             .linear = extent_pixels(extent_in(layout, left.shape)) == 1};
        Value weights = with_last_two_swapped(right);
        return convolved(import, &left, layout, shape, filter, (const Value *[]){&weights, NULL});
    }
    theirs.sizes[other - 2] = 1;
    shape = common_shape(import, shape, theirs);
    Layout layout = {{shape.rank - 2, 1, 1},
                     {{0, 1, 2, 3, 4, 5}, {shape.rank - 2}, {shape.rank - 1}}};
    ModelLayer layer = {MODEL_MATRIX_PRODUCT, .source_count = 2};
    layer.sources[0] = place_matrices(import, left, shape, layout);
    layer.sources[1] = place_matrices(import, right, shape, layout);
    return emit(import, layer, shape, layout);
}

static Value read_matrix_product(Import *import)
{
    return multiplied(import, *input(import, 0), *input(import, 1));
}

static Value read_gemm(Import *import)
{
    Value left = *input(import, 0), right = *input(import, 1);
    if (left.shape.rank != 2 || right.shape.rank != 2)
        refuse(import, "its inputs must be matrices");
    Value product = multiplied(
        import, integer_attribute(import, "transA", 0) ? with_last_two_swapped(left) : left,
        integer_attribute(import, "transB", 0) ? with_last_two_swapped(right) : right);
    if (number_attribute(import, "alpha", 1) != 1)
        product =
            with_number(import, FUNCTION_MULTIPLY, product, number_attribute(import, "alpha", 1));
    if (!has_input(import, 2))
        return product;
    Value addend = with_number(import, FUNCTION_MULTIPLY, *input(import, 2),
                               number_attribute(import, "beta", 1));
    return combined(import, FUNCTION_ADD, &product, &addend);
}

/* MaxPool, or with the variant 1 AveragePool. */
static Value read_pool(Import *import)
{
    Value *value = image_input(import);
    LoomPool pool = {window_of(import, value->shape, NULL), import->variant,
                     integer_attribute(import, "count_include_pad", 0),
                     integer_attribute(import, "ceil_mode", 0)};
    Layout layout = image_layout(value->shape.rank);
    ModelLayer layer = {MODEL_POOL, .sources = {place(import, value, layout)}, .source_count = 1,
                        .pool = pool};
    return emit(import, layer, shape_after(value->shape, pool.window, pool.rounds_up), layout);
}

const Operator filter_operators[] = {
    {"AveragePool", read_pool, 1},
    {"Conv", read_convolution, 0},
    {"ConvTranspose", read_transposed_convolution, 0},
    {"Gemm", read_gemm, 0},
    {"MatMul", read_matrix_product, 0},
    {"MaxPool", read_pool, 0},
    {0},
};
