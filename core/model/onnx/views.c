/* Moving a value's elements by changing its tables of offsets. */
#include <string.h>

#include "model/onnx/import.h"

static const int all_axes[ONNX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
static const int32_t no_offset[] = {0};

size_t count_of(Import *import, Shape shape)
{
    double count = 1, room = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.sizes[axis] < 0)
            refuse(import, "a tensor has a negative size");
        count *= shape.sizes[axis];
        room *= MAX(shape.sizes[axis], 1);
    }
    if (room > ONNX_MAX_VALUES)
        refuse(import, "a tensor may have at most %d values", ONNX_MAX_VALUES);
    return (size_t)count;
}

Value dense_value(Import *import, Shape shape)
{
    return view_of(import, CONSTANT, shape, plain_layout(shape.rank));
}

Value constant_of(Import *import, Shape shape, const double *doubles, bool whole)
{
    Value value = dense_value(import, shape);
    value.doubles = doubles;
    value.whole = whole;
    return value;
}

Value scalar(Import *import, double number)
{
    double *kept = allocate(import, 1, sizeof *kept);
    *kept = number;
    return constant_of(import, (Shape){0}, kept, false);
}

int32_t *merged_offsets(Import *import, const Value *value, const int *axes, int count)
{
    size_t length = 1;
    for (int i = 0; i < count; i++)
        length *= (size_t)value->shape.sizes[axes[i]];
    int32_t *merged = allocate(import, length, sizeof *merged);
    size_t done = length > 0;
    for (int i = 0; i < count; i++) {
        size_t size = (size_t)value->shape.sizes[axes[i]];
        const int32_t *offsets = value->offsets[axes[i]];
        for (size_t outer = done; outer-- > 0;)
            for (size_t inner = size; inner-- > 0;)
                merged[outer * size + inner] = merged[outer] == PADDING || offsets[inner] == PADDING
                                                   ? PADDING
                                                   : merged[outer] + offsets[inner];
        done *= size;
    }
    return merged;
}

static const int32_t *offsets_of_constant(Import *import, const Value *value)
{
    if (value->layer != CONSTANT)
        refuse(import,
               "evloom needs a constant where it has a value that depends on the input" TRY_PYTHON);
    return merged_offsets(import, value, all_axes, value->shape.rank);
}

static double element(const Value *value, int32_t offset)
{
    if (offset == PADDING)
        return 0;
    return value->floats ? value->floats[value->base + offset]
                         : value->doubles[value->base + offset];
}

const double *doubles_of(Import *import, const Value *value)
{
    const int32_t *offsets = offsets_of_constant(import, value);
    size_t count = count_of(import, value->shape);
    double *doubles = allocate(import, count, sizeof *doubles);
    for (size_t i = 0; i < count; i++)
        doubles[i] = element(value, offsets[i]);
    return doubles;
}

const float *floats_of(Import *import, const Value *value)
{
    if (value->floats && is_in_order(value, plain_layout(value->shape.rank)))
        return value->floats;
    const int32_t *offsets = offsets_of_constant(import, value);
    size_t count = count_of(import, value->shape);
    float *floats = allocate(import, count, sizeof *floats);
    for (size_t i = 0; i < count; i++)
        floats[i] = (float)element(value, offsets[i]);
    return floats;
}

Value picked(Import *import, Value value, int axis, const int *places, int count)
{
    int32_t *offsets = allocate(import, (size_t)count, sizeof *offsets);
    for (int i = 0; i < count; i++) {
        if (places[i] < -1 || places[i] >= value.shape.sizes[axis])
            refuse(import, "it reads past the %d places of axis %d", value.shape.sizes[axis], axis);
        offsets[i] = places[i] < 0 ? PADDING : value.offsets[axis][places[i]];
    }
    value.offsets[axis] = offsets;
    value.shape.sizes[axis] = count;
    count_of(import, value.shape);
    return value;
}

Value sliced(Import *import, Value value, int axis, int start, int step, int count)
{
    int *places = allocate(import, (size_t)count, sizeof *places);
    for (int i = 0; i < count; i++)
        places[i] = start + i * step;
    return picked(import, value, axis, places, count);
}

Value transposed(Value value, const int *order)
{
    Value result = value;
    for (int axis = 0; axis < value.shape.rank; axis++) {
        result.shape.sizes[axis] = value.shape.sizes[order[axis]];
        result.offsets[axis] = value.offsets[order[axis]];
    }
    return result;
}

/* Spreads one table over some axes of the result. False if no tables of theirs add up to it. */
static bool split(Import *import, const int32_t *merged, Value *result, int first, int end)
{
    size_t length = 1;
    for (int axis = end - 1; axis >= first; axis--) {
        size_t size = (size_t)result->shape.sizes[axis];
        int32_t *offsets = allocate(import, size, sizeof *offsets);
        for (size_t i = 0; i < size; i++) {
            if (merged[i * length] == PADDING)
                return false;
            offsets[i] = merged[i * length] - merged[0];
            for (size_t inner = 0; i && inner < length; inner++)
                if (merged[i * length + inner] != merged[inner] + offsets[i])
                    return false;
        }
        result->offsets[axis] = offsets;
        length *= size;
    }
    result->base += merged[0] == PADDING ? 0 : merged[0];
    return merged[0] != PADDING;
}

/* Takes, in turn, the fewest axes of each shape whose sizes have the same product. */
static bool regroup(Import *import, const Value *value, Value *result)
{
    Shape from = value->shape, to = result->shape;
    for (int old = 0, next = 0; old < from.rank || next < to.rank;) {
        int first_old = old, first_new = next;
        int64_t taken = old < from.rank ? from.sizes[old++] : 1;
        int64_t given = next < to.rank ? to.sizes[next++] : 1;
        while (taken != given)
            if (taken < given)
                taken *= from.sizes[old++];
            else
                given *= to.sizes[next++];
        if (!split(import, merged_offsets(import, value, all_axes + first_old, old - first_old),
                   result, first_new, next))
            return false;
    }
    return true;
}

Value reshaped(Import *import, Value value, Shape shape)
{
    size_t count = count_of(import, value.shape);
    if (count != count_of(import, shape))
        refuse(import, "%zu values do not fit a shape of %zu", count, count_of(import, shape));
    if (value.layer == CONSTANT && value.floats) {
        Value result = dense_value(import, shape);
        result.floats = floats_of(import, &value);
        return result;
    }
    if (value.layer == CONSTANT || !count)
        return constant_of(import, shape, doubles_of(import, &value), value.whole);
    Value result = value;
    result.shape = shape;
    if (regroup(import, &value, &result))
        return result;
    return view_of(import, place(import, &value, plain_layout(value.shape.rank)), shape,
                   plain_layout(shape.rank));
}

Value with_rank(Value value, int rank)
{
    Value result = value;
    result.shape.rank = rank;
    for (int axis = 0, old = value.shape.rank - rank; axis < rank; axis++, old++) {
        result.shape.sizes[axis] = old < 0 ? 1 : value.shape.sizes[old];
        result.offsets[axis] = old < 0 ? no_offset : value.offsets[old];
    }
    return result;
}

Shape common_shape(Import *import, Shape first, Shape second)
{
    Shape common = {.rank = MAX(first.rank, second.rank)};
    for (int back = 1; back <= common.rank; back++) {
        int a = back <= first.rank ? first.sizes[first.rank - back] : 1;
        int b = back <= second.rank ? second.sizes[second.rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            refuse(import, "the sizes %d and %d do not go together", a, b);
        common.sizes[common.rank - back] = a == 1 ? b : a;
    }
    count_of(import, common);
    return common;
}

Value expanded(Import *import, Value value, Shape shape)
{
    shape = common_shape(import, value.shape, shape);
    value = with_rank(value, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        if (value.shape.sizes[axis] != shape.sizes[axis])
            value = sliced(import, value, axis, 0, 0, shape.sizes[axis]);
    return value;
}
