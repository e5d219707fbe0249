/* The operators that make constants or shapes, or only move values. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/onnx/import.h"

static Shape shape_from(Import *import, Integers sizes)
{
    if (sizes.count > ONNX_RANK)
        refuse(import, "a tensor may have at most %d axes", ONNX_RANK);
    Shape shape = {.rank = (int)sizes.count};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = sizes.items[axis];
    return shape;
}

static Value read_constant(Import *import)
{
    const Onnx__Attribute *given = import->node->n_attributes ? *import->node->attributes : NULL;
    if (!given || strncmp(given->name, "value", strlen("value")) != 0 ||
        strstr(given->name, "string"))
        refuse(import, "it holds no numbers");
    if (given->tensor)
        return read_tensor(import, given->tensor);
    bool whole = strstr(given->name, "int"), many = given->name[strlen(given->name) - 1] == 's';
    size_t count = !many ? 1 : whole ? given->n_integers : given->n_numbers;
    double *doubles = allocate(import, count, sizeof *doubles);
    for (size_t i = 0; i < count; i++)
        doubles[i] = whole ? (double)(many ? given->integers[i] : given->integer)
                           : (many ? given->numbers[i] : given->number);
    return constant_of(import, (Shape){many, {(int)count}}, doubles, whole);
}

static Value read_constant_of_shape(Import *import)
{
    const Onnx__Attribute *given = attribute(import, "value");
    Value filling = given && given->tensor ? read_tensor(import, given->tensor) : scalar(import, 0);
    return expanded(import, reshaped(import, filling, (Shape){0}),
                    shape_from(import, integers(import, "", 0)));
}

static Value read_range(Import *import)
{
    double start = number_of(import, "", 0, 0), step = number_of(import, "", 2, 0);
    int count = (int)fmin(fmax(ceil((number_of(import, "", 1, 0) - start) / step), 0), INT32_MAX);
    double *doubles = allocate(import, (size_t)count, sizeof *doubles);
    for (int i = 0; i < count; i++)
        doubles[i] = start + i * step;
    return constant_of(import, (Shape){1, {count}}, doubles, input(import, 0)->whole);
}

/* A place along an axis, which may count from the end, within these bounds. */
static int bounded(int place, int size, int lowest, int highest)
{
    return MIN(MAX(place < 0 ? place + size : place, lowest), highest);
}

static Value read_shape(Import *import)
{
    Shape shape = input(import, 0)->shape;
    int start = bounded(integer_attribute(import, "start", 0), shape.rank, 0, shape.rank);
    int end = bounded(integer_attribute(import, "end", shape.rank), shape.rank, start, shape.rank);
    double *sizes = allocate(import, ONNX_RANK, sizeof *sizes);
    for (int axis = start; axis < end; axis++)
        sizes[axis - start] = shape.sizes[axis];
    return constant_of(import, (Shape){1, {end - start}}, sizes, true);
}

static Value read_identity(Import *import)
{
    return *input(import, 0);
}

static Value read_cast(Import *import)
{
    const int boolean = 9;
    Value value = *input(import, 0);
    int type = integer_attribute(import, "to", 1);
    bool whole = has_input(import, 1) ? input(import, 1)->whole : is_whole_type(import, type);
    if (type == boolean)
        return is_nonzero(import, value);
    if (whole && !value.whole) {
        double *doubles = (double *)doubles_of(import, &value);
        for (size_t i = count_of(import, value.shape); i-- > 0;)
            doubles[i] = trunc(doubles[i]);
        return constant_of(import, value.shape, doubles, true);
    }
    value.whole = whole;
    return value;
}

/* Layers work on one sample, so a batch size that the exporter wrote in comes out again. */
static Value read_reshape(Import *import)
{
    const Value *value = input(import, 0);
    Shape shape = shape_from(import, integers(import, "shape", 1));
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int *size = &shape.sizes[axis];
        if (!axis && *size > 0 && value->layer != CONSTANT && *size % import->batch == 0)
            *size /= import->batch;
        if (!*size && axis < value->shape.rank && !integer_attribute(import, "allowzero", 0))
            *size = value->shape.sizes[axis];
        if (*size == -1 && open < 0)
            shape.sizes[open = axis] = 1;
    }
    size_t others = count_of(import, shape);
    if (open >= 0 && others)
        shape.sizes[open] = (int)(count_of(import, value->shape) / others);
    return reshaped(import, *value, shape);
}

static Value read_flatten(Import *import)
{
    const Value *value = input(import, 0);
    int rank = value->shape.rank, cut = integer_attribute(import, "axis", 1);
    cut = cut == rank ? cut : axis_of(import, cut, rank);
    Shape shape = {2, {1, 1}};
    for (int axis = 0; axis < rank; axis++)
        shape.sizes[axis >= cut] *= value->shape.sizes[axis];
    return reshaped(import, *value, shape);
}

static Value read_squeeze(Import *import)
{
    const Value *value = input(import, 0);
    unsigned axes = axes_of(import, integers(import, "axes", 1), value->shape.rank);
    Shape shape = {0};
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (axes ? !(axes >> axis & 1) : value->shape.sizes[axis] != 1)
            shape.sizes[shape.rank++] = value->shape.sizes[axis];
    return reshaped(import, *value, shape);
}

static Value read_unsqueeze(Import *import)
{
    const Value *value = input(import, 0);
    Integers added = integers(import, "axes", 1);
    if (added.count + value->shape.rank > ONNX_RANK)
        refuse(import, "a tensor may have at most %d axes", ONNX_RANK);
    Shape shape = {.rank = value->shape.rank + (int)added.count};
    unsigned axes = axes_of(import, added, shape.rank);
    for (int axis = 0, old = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = axes >> axis & 1 ? 1 : value->shape.sizes[old++];
    return reshaped(import, *value, shape);
}

static Value read_transpose(Import *import)
{
    const Value *value = input(import, 0);
    int rank = value->shape.rank, order[ONNX_RANK] = {0};
    Integers given = integers(import, "perm", NO_INPUT);
    if (given.count && axes_of(import, given, rank) != (1U << rank) - 1)
        refuse(import, "its order must have each of the %d axes", rank);
    for (int axis = 0; axis < rank; axis++)
        order[axis] = given.count ? axis_of(import, given.items[axis], rank) : rank - 1 - axis;
    return transposed(*value, order);
}

static Value read_slice(Import *import)
{
    Value value = *input(import, 0);
    Integers starts = integers(import, "starts", 1), ends = integers(import, "ends", 2);
    Integers axes = integers(import, "axes", 3), steps = integers(import, "", 4);
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        refuse(import, "its lists differ in length");
    for (size_t i = 0; i < starts.count; i++) {
        int axis = axis_of(import, axes.count ? axes.items[i] : (int)i, value.shape.rank);
        int size = value.shape.sizes[axis], step = steps.count ? steps.items[i] : 1;
        if (!step)
            refuse(import, "a step is 0");
        int start = bounded(starts.items[i], size, 0, size - (step < 0));
        int end = bounded(ends.items[i], size, -(step < 0), size - (step < 0));
        value = sliced(import, value, axis, start, step,
                       (int)fmax(ceil((double)(end - start) / step), 0));
    }
    return value;
}

static Value read_split(Import *import)
{
    const Value *value = input(import, 0);
    int axis = axis_of(import, integer_attribute(import, "axis", 0), value->shape.rank);
    Integers sizes = integers(import, "split", 1);
    int parts = (int)import->node->n_outputs, left = value->shape.sizes[axis];
    if (sizes.count && sizes.count != (size_t)parts)
        refuse(import, "it has %zu sizes for %d outputs", sizes.count, parts);
    Value first = *value;
    for (int part = 0, start = 0, even = DIVIDE_UP(left, parts); part < parts; part++) {
        int size = sizes.count ? sizes.items[part] : MIN(even, left);
        if (size < 0 || size > left)
            refuse(import, "its sizes do not add up to the axis's");
        Value piece = sliced(import, *value, axis, start, 1, size);
        if (part)
            give(import, (size_t)part, piece);
        else
            first = piece;
        start += size;
        left -= size;
    }
    return first;
}

static Value read_concatenation(Import *import)
{
    int axis = axis_of(import, integer_attribute(import, "axis", 0), input(import, 0)->shape.rank);
    Value **parts = allocate(import, import->node->n_inputs, sizeof(Value *));
    for (size_t i = 0; i < import->node->n_inputs; i++)
        parts[i] = input(import, i);
    return concatenated(import, parts, import->node->n_inputs, axis);
}

static Value read_gather(Import *import)
{
    const Value *value = input(import, 0);
    int axis = axis_of(import, integer_attribute(import, "axis", 0), value->shape.rank);
    Integers given = integers(import, "", 1);
    int *places = (int *)given.items, size = value->shape.sizes[axis];
    for (size_t i = 0; i < given.count; i++)
        places[i] = places[i] < -size ? size : bounded(places[i], size, 0, size);
    Shape from = value->shape, indices = input(import, 1)->shape;
    int sizes[2 * ONNX_RANK], *end = mempcpy(sizes, from.sizes, axis * sizeof(int));
    end = mempcpy(end, indices.sizes, indices.rank * sizeof(int));
    end = mempcpy(end, from.sizes + axis + 1, (from.rank - axis - 1) * sizeof(int));
    return reshaped(import, picked(import, *value, axis, places, (int)given.count),
                    shape_from(import, (Integers){(size_t)(end - sizes), sizes}));
}

static Value read_expand(Import *import)
{
    Shape shape = shape_from(import, integers(import, "", 1));
    if (shape.rank > 1 && shape.sizes[0] == import->batch)
        shape.sizes[0] = 1;
    return expanded(import, *input(import, 0), shape);
}

/* The place that stands for one outside an axis; -1 for a zero. */
static int padding_place(const char *mode, int place, int size)
{
    if (strcmp(mode, "edge") == 0)
        return MIN(MAX(place, 0), size - 1);
    if (strcmp(mode, "wrap") == 0)
        return (place % size + size) % size;
    if (strcmp(mode, "reflect") == 0)
        return size - 1 - abs(size - 1 - abs(place) % MAX(2 * size - 2, 1));
    return place >= 0 && place < size ? place : -1;
}

static Value padded(Import *import, Value value, int axis, const char *mode, const int64_t ends[2])
{
    int size = value.shape.sizes[axis];
    int64_t count = ends[0] + size + ends[1];
    if (!size || count < 0 || MAX(llabs(ends[0]), count) > ONNX_MAX_VALUES)
        refuse(import, "it cannot make %d places into %lld", size, (long long)count);
    int *places = allocate(import, (size_t)count, sizeof *places);
    for (int i = 0; i < count; i++)
        places[i] = padding_place(mode, i - (int)ends[0], size);
    return picked(import, value, axis, places, (int)count);
}

/* Another filling than zero is added where a padded tensor of ones has zeros. */
static Value read_pad(Import *import)
{
    Value value = *input(import, 0);
    Value inside = expanded(import, scalar(import, 1), value.shape);
    Integers pads = integers(import, "pads", 1), axes = integers(import, "", 3);
    const char *mode = text_attribute(import, "mode", "constant");
    size_t count = axes.count ? axes.count : (size_t)value.shape.rank;
    if (pads.count != 2 * count)
        refuse(import, "it needs two sizes for each axis");
    for (size_t i = 0; i < count; i++) {
        int axis = axis_of(import, axes.count ? axes.items[i] : (int)i, value.shape.rank);
        int64_t ends[] = {pads.items[i], pads.items[count + i]};
        value = padded(import, value, axis, mode, ends);
        inside = padded(import, inside, axis, mode, ends);
    }
    double filling = number_of(import, "value", 2, 0);
    if (filling == 0)
        return value;
    double *border = (double *)doubles_of(import, &inside);
    for (size_t i = count_of(import, value.shape); i-- > 0;)
        border[i] = border[i] == 0 ? filling : 0;
    Value added = constant_of(import, value.shape, border, value.whole);
    return combined(import, FUNCTION_ADD, &value, &added);
}

static Value read_tile(Import *import)
{
    Value value = *input(import, 0);
    Integers repeats = integers(import, "", 1);
    if (repeats.count != (size_t)value.shape.rank)
        refuse(import, "it needs a count for each axis");
    for (int axis = 0; axis < value.shape.rank; axis++)
        value =
            padded(import, value, axis, "wrap",
                   (int64_t[]){0, ((int64_t)repeats.items[axis] - 1) * value.shape.sizes[axis]});
    return value;
}

/* DepthToSpace, or with the variant 1 SpaceToDepth. */
static Value read_blocks(Import *import)
{
    const Value *value = input(import, 0);
    const int *sizes = value->shape.sizes;
    int side = integer_attribute(import, "blocksize", 0);
    if (value->shape.rank != 4 || side < 1 || side > MODEL_MAX_FILTER)
        refuse(import, "it needs four axes, and blocks of at most %d", MODEL_MAX_FILTER);
    int samples = sizes[0], height = sizes[2], width = sizes[3], area = side * side;
    if (import->variant) {
        Shape apart = {6, {samples, sizes[1], height / side, side, width / side, side}};
        Value moved = transposed(reshaped(import, *value, apart), (int[]){0, 3, 5, 1, 2, 4});
        return reshaped(import, moved,
                        (Shape){4, {samples, sizes[1] * area, height / side, width / side}});
    }
    int channels = sizes[1] / area;
    bool inner = strcmp(text_attribute(import, "mode", "DCR"), "CRD") == 0;
    Shape apart = {
        6, {samples, inner ? channels : side, side, inner ? side : channels, height, width}};
    Value moved = transposed(reshaped(import, *value, apart),
                             inner ? (int[]){0, 1, 4, 2, 5, 3} : (int[]){0, 3, 4, 1, 5, 2});
    return reshaped(import, moved, (Shape){4, {samples, channels, height * side, width * side}});
}

const Operator movement_operators[] = {
    {"Cast", read_cast, 0},
    {"CastLike", read_cast, 0},
    {"Concat", read_concatenation, 0},
    {"Constant", read_constant, 0},
    {"ConstantOfShape", read_constant_of_shape, 0},
    {"DepthToSpace", read_blocks, 0},
    {"Dropout", read_identity, 0},
    {"Expand", read_expand, 0},
    {"Flatten", read_flatten, 0},
    {"Gather", read_gather, 0},
    {"Identity", read_identity, 0},
    {"Pad", read_pad, 0},
    {"Range", read_range, 0},
    {"Reshape", read_reshape, 0},
    {"Shape", read_shape, 0},
    {"Slice", read_slice, 0},
    {"SpaceToDepth", read_blocks, 1},
    {"Split", read_split, 0},
    {"Squeeze", read_squeeze, 0},
    {"Tile", read_tile, 0},
    {"Transpose", read_transpose, 0},
    {"Unsqueeze", read_unsqueeze, 0},
    {0},
};
