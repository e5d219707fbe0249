/* Concat: of constants, of views of one layer, or else as a layer. */
#include <string.h>

#include "model/onnx/import.h"

static Value join_constants(Import *import, Value *const *parts, size_t count, int axis,
                            Shape shape)
{
    size_t total = count_of(import, shape), runs = 1;
    for (int i = 0; i < axis; i++)
        runs *= (size_t)shape.sizes[i];
    double *doubles = allocate(import, total, sizeof *doubles);
    for (size_t part = 0, at = 0; total && part < count; part++) {
        const double *from = doubles_of(import, parts[part]);
        size_t length = count_of(import, parts[part]->shape) / runs;
        for (size_t run = 0; run < runs; run++)
            memcpy(doubles + run * (total / runs) + at, from + run * length, length * sizeof *from);
        at += length;
    }
    return constant_of(import, shape, doubles, parts[0]->whole);
}

/* Whether two views differ only by one distance, apart from this axis. */
static bool find_distance(const Value *first, const Value *other, int axis, int32_t *distance)
{
    *distance = other->base - first->base;
    for (int i = 0; i < first->shape.rank && other->layer == first->layer; i++) {
        if (i == axis)
            continue;
        const int32_t *a = first->offsets[i], *b = other->offsets[i];
        for (int at = 0; at < first->shape.sizes[i]; at++)
            if (a[at] == PADDING || b[at] == PADDING || b[at] - a[at] != b[0] - a[0])
                return false;
        *distance += b[0] - a[0];
    }
    return other->layer == first->layer;
}

/* YOLO's Focus is such a one. */
static bool join_views(Import *import, Value *const *parts, size_t count, int axis, Value *joined)
{
    int32_t *offsets = allocate(import, (size_t)joined->shape.sizes[axis], sizeof *offsets);
    joined->offsets[axis] = offsets;
    for (size_t part = 0; part < count; part++) {
        int32_t distance;
        if (!find_distance(parts[0], parts[part], axis, &distance))
            return false;
        const int32_t *own = parts[part]->offsets[axis];
        for (int at = 0; at < parts[part]->shape.sizes[axis]; at++)
            *offsets++ = own[at] == PADDING ? PADDING : own[at] + distance;
    }
    return true;
}

static size_t runs_before(Layout layout, Shape shape, int axis)
{
    size_t runs = 1;
    for (int side = 0; side < SIDES; side++)
        for (int i = 0; i < layout.counts[side]; i++) {
            if (layout.axes[side][i] == axis)
                return runs;
            runs *= (size_t)shape.sizes[layout.axes[side][i]];
        }
    return runs;
}

static Value join_layers(Import *import, Value *const *parts, size_t count, int axis, Layout layout)
{
    bool of_channels = layout.counts[CHANNELS] && layout.axes[CHANNELS][0] == axis;
    ModelLayer layer = {MODEL_JOIN, .source_count = (int)count, .parts = 1};
    Shape shape = parts[0]->shape;
    shape.sizes[axis] = 0;
    for (size_t i = 0; i < count; i++) {
        bool ready = !of_channels && lies_in(import, parts[i], layout);
        layer.sources[i] = ready ? parts[i]->layer : place(import, parts[i], layout);
        shape.sizes[axis] += parts[i]->shape.sizes[axis];
    }
    if (!of_channels) {
        layer.type = MODEL_INTERLEAVING;
        layer.runs = runs_before(layout, shape, axis);
    }
    return emit(import, layer, shape, layout);
}

/* Keeps the parts that have values. The shape gets their sum along the axis. */
static size_t list_parts(Import *import, int axis, Value **parts, size_t given, Shape *shape)
{
    size_t count = 0;
    shape->sizes[axis] = 0;
    for (size_t i = 0; i < given; i++) {
        Value *part = parts[i];
        for (int other = 0; other < shape->rank; other++)
            if (part->shape.rank != shape->rank ||
                (other != axis && part->shape.sizes[other] != shape->sizes[other]))
                refuse(import, "its inputs differ in shape");
        shape->sizes[axis] += part->shape.sizes[axis];
        count_of(import, *shape);
        if (count_of(import, part->shape))
            parts[count++] = part;
    }
    return count;
}

Value concatenated(Import *import, Value **parts, size_t count, int axis)
{
    Shape shape = parts[0]->shape;
    count = list_parts(import, axis, parts, count, &shape);
    if (count <= 1)
        return *parts[0];
    const Value *largest = NULL;
    for (size_t i = 0; i < count; i++)
        if (parts[i]->layer != CONSTANT &&
            (!largest || parts[i]->shape.sizes[axis] > largest->shape.sizes[axis]))
            largest = parts[i];
    if (!largest)
        return join_constants(import, parts, count, axis, shape);
    Value joined = *parts[0];
    joined.shape = shape;
    if (join_views(import, parts, count, axis, &joined))
        return joined;
    Layout layout = own_layout(import, largest);
    for (; count > MODEL_MAX_SOURCES; count -= MODEL_MAX_SOURCES - 1) {
        joined = join_layers(import, parts, MODEL_MAX_SOURCES, axis, layout);
        parts += MODEL_MAX_SOURCES - 1;
        parts[0] = &joined;
    }
    return join_layers(import, parts, count, axis, layout);
}
