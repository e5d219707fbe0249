/* From views to layers, whose outputs are rows of pixels with channels. */
#include <stdlib.h>
#include <string.h>

#include "model/onnx/import.h"

enum {
    MOST_BLOCK_SIDE = 8
};

static void append(Layout *layout, int side, int axis)
{
    layout->axes[side][layout->counts[side]++] = axis;
}

Layout image_layout(int rank)
{
    Layout layout = {0};
    for (int axis = 0; axis < rank; axis++)
        append(&layout, axis == 1 ? CHANNELS : axis == rank - 1 ? COLUMNS : ROWS, axis);
    return layout;
}

Layout plain_layout(int rank)
{
    Layout layout = {0};
    for (int axis = 0; axis < rank; axis++)
        append(&layout, axis == rank - 1 ? CHANNELS : COLUMNS, axis);
    return layout;
}

Layout port_layout(Shape shape)
{
    return shape.rank == 4 && shape.sizes[0] == 1 ? image_layout(4) : plain_layout(shape.rank);
}

Extent extent_in(Layout layout, Shape shape)
{
    int sizes[SIDES] = {1, 1, 1};
    for (int side = 0; side < SIDES; side++)
        for (int i = 0; i < layout.counts[side]; i++)
            sizes[side] *= shape.sizes[layout.axes[side][i]];
    return (Extent){sizes[COLUMNS], sizes[ROWS], sizes[CHANNELS]};
}

Extent layer_extent(const Import *import, int layer)
{
    return model_extent(import->model, layer);
}

Value view_of(Import *import, int layer, Shape shape, Layout layout)
{
    count_of(import, shape);
    Value value = {shape, .layer = layer};
    int32_t step = 1;
    for (int side = SIDES - 1; side >= 0; side--)
        for (int i = layout.counts[side] - 1; i >= 0; i--) {
            int axis = layout.axes[side][i];
            int32_t *offsets = allocate(import, (size_t)shape.sizes[axis], sizeof *offsets);
            for (int at = 0; at < shape.sizes[axis]; at++)
                offsets[at] = at * step;
            value.offsets[axis] = offsets;
            step *= shape.sizes[axis];
        }
    return value;
}

bool is_in_order(const Value *value, Layout layout)
{
    int32_t step = 1;
    for (int side = SIDES - 1; side >= 0; side--)
        for (int i = layout.counts[side] - 1; i >= 0; i--) {
            int axis = layout.axes[side][i];
            for (int at = 0; at < value->shape.sizes[axis]; at++)
                if (value->offsets[axis][at] != at * step)
                    return false;
            step *= value->shape.sizes[axis];
        }
    return !value->base;
}

bool lies_in(Import *import, const Value *value, Layout layout)
{
    return value->layer != CONSTANT && is_in_order(value, layout) &&
           count_of(import, value->shape) == extent_floats(layer_extent(import, value->layer));
}

/* How far apart an axis's first two elements lie. An axis of one counts as the slowest. */
static int32_t step_of(const Value *value, int axis)
{
    const int32_t *offsets = value->offsets[axis];
    for (int i = 1; i < value->shape.sizes[axis]; i++)
        if (offsets[i] != offsets[i - 1] && offsets[i] != PADDING && offsets[i - 1] != PADDING)
            return abs(offsets[i] - offsets[i - 1]);
    return INT32_MAX;
}

Layout own_layout(Import *import, const Value *value)
{
    int rank = value->shape.rank;
    if (value->layer == CONSTANT || lies_in(import, value, image_layout(rank)))
        return value->layer == CONSTANT && rank != 4 ? plain_layout(rank) : image_layout(rank);
    Extent from = layer_extent(import, value->layer);
    Layout layout = {0};
    bool taken[ONNX_RANK] = {0};
    for (int turn = 0; turn < rank; turn++) {
        int slowest = -1;
        for (int axis = 0; axis < rank; axis++)
            if (!taken[axis] && (slowest < 0 || step_of(value, axis) > step_of(value, slowest)))
                slowest = axis;
        taken[slowest] = true;
        int32_t step = step_of(value, slowest);
        bool across = step < from.width * from.channels;
        append(&layout, step < from.channels ? CHANNELS : across ? COLUMNS : ROWS, slowest);
    }
    return rank == 4 && !lies_in(import, value, layout) ? image_layout(rank) : layout;
}

Layout layout_with_channels(Import *import, const Value *value, unsigned axes)
{
    Layout own = own_layout(import, value), layout = {0};
    for (int side = 0; side < SIDES; side++)
        for (int i = 0; i < own.counts[side]; i++)
            if (!(axes >> own.axes[side][i] & 1))
                append(&layout, MIN(side, COLUMNS), own.axes[side][i]);
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (axes >> axis & 1)
            append(&layout, CHANNELS, axis);
    return layout;
}

/* That of its widest source, changed as its own step or size says. */
static int stride_of(const Import *import, const ModelLayer *layer)
{
    int source = layer->source_count ? layer->sources[0] : MODEL_INPUT;
    for (int i = 1; i < layer->source_count; i++)
        if (layer_extent(import, layer->sources[i]).width > layer_extent(import, source).width)
            source = layer->sources[i];
    int64_t stride = model_stride(import->model, source);
    int64_t from = layer_extent(import, source).width, to = layer->extent.width;
    if (layer->type == MODEL_CONVOLUTION)
        stride *= layer->filter.window.x.stride;
    else if (layer->type == MODEL_POOL)
        stride *= layer->pool.window.x.stride;
    else if (layer->extent.height > 1)
        stride = (stride * from + to / 2) / to;
    return (int)MIN(MAX(stride, 1), MODEL_MAX_STRIDE);
}

Value emit(Import *import, ModelLayer layer, Shape shape, Layout layout)
{
    Model *model = import->model;
    if (!count_of(import, shape))
        refuse(import, "it has no values to give, for an input of %dx%d", model->input.width,
               model->input.height);
    if (model->layers.count == MODEL_MAX_LAYERS)
        refuse(import, "a model may have at most %d layers", MODEL_MAX_LAYERS);
    layer.extent = extent_in(layout, shape);
    layer.channels = layer.extent.channels;
    layer.stride = stride_of(import, &layer);
    LoomError error;
    if (!LIST_ADD(&model->layers, layer, &error))
        refuse(import, "%s", error.text);
    return view_of(import, model_last(model), shape, layout);
}

/* Takes the least offset off a table, and returns it. PADDING becomes -1. */
static int32_t lower(int32_t *offsets, int count)
{
    int32_t least = INT32_MAX;
    for (int i = 0; i < count; i++)
        if (offsets[i] != PADDING)
            least = MIN(least, offsets[i]);
    for (int i = 0; i < count; i++)
        offsets[i] = offsets[i] == PADDING ? -1 : offsets[i] - least;
    return least;
}

static GatherTables tables_for(Import *import, const Value *value, Layout layout, Extent to)
{
    int32_t *tables[SIDES];
    int sizes[SIDES] = {to.height, to.width, to.channels};
    int64_t base = value->base;
    for (int side = 0; side < SIDES; side++) {
        tables[side] = merged_offsets(import, value, layout.axes[side], layout.counts[side]);
        base += lower(tables[side], sizes[side]);
    }
    bool empty = base >= ONNX_MAX_VALUES || base < 0; /* a side has nothing but padding */
    for (int i = 0; i < to.channels; i++)
        tables[CHANNELS][i] =
            empty || tables[CHANNELS][i] < 0 ? -1 : tables[CHANNELS][i] + (int32_t)base;
    return (GatherTables){tables[ROWS], tables[COLUMNS], tables[CHANNELS]};
}

/* Whether place i has the offset i / repeats * step. */
static bool walks(const int32_t *offsets, int count, int step, int repeats)
{
    for (int i = 0; i < count; i++)
        if (offsets[i] != i / repeats * step)
            return false;
    return true;
}

static bool is_upsampling(GatherTables tables, Extent from, Extent to)
{
    int factor = to.width / from.width;
    return factor > 1 && factor <= MODEL_MAX_FILTER && to.width == factor * from.width &&
           to.height == factor * from.height && to.channels == from.channels &&
           walks(tables.rows, to.height, from.width * from.channels, factor) &&
           walks(tables.columns, to.width, from.channels, factor) &&
           walks(tables.channels, to.channels, 1, 1);
}

/* The picks of add_block_gather() that do the same as the tables, or NULL. */
static const int32_t *block_picks(Import *import, GatherTables tables, Extent from, Extent to)
{
    int side = from.width / to.width, row = from.width * from.channels;
    if (side > (to.width > 1 ? MOST_BLOCK_SIDE : 1) || from.width != side * to.width ||
        from.height != side * to.height || !walks(tables.rows, to.height, side * row, 1) ||
        !walks(tables.columns, to.width, side * from.channels, 1))
        return NULL;
    int32_t *picks = allocate(import, (size_t)to.channels, sizeof *picks);
    for (int i = 0; i < to.channels; i++) {
        int32_t offset = tables.channels[i];
        if (offset / row >= side || offset % row >= side * from.channels)
            return NULL;
        picks[i] = offset < 0 ? -1 : offset / row * side * from.channels + offset % row;
    }
    return picks;
}

/* The first two kinds work at any size of the input. */
static ModelLayer gathering(Import *import, const Value *value, Layout layout)
{
    Extent from = layer_extent(import, value->layer), to = extent_in(layout, value->shape);
    ModelLayer layer = {MODEL_GATHER, .sources = {value->layer}, .source_count = 1};
    GatherTables tables = tables_for(import, value, layout, to);
    if (is_upsampling(tables, from, to)) {
        layer.type = MODEL_UPSAMPLING;
        layer.factor = to.width / from.width;
    } else if ((layer.blocks.picks = block_picks(import, tables, from, to))) {
        layer.type = MODEL_BLOCKS;
        layer.blocks.side = from.width / to.width;
    } else {
        layer.gather = tables;
    }
    return layer;
}

static int place_constant(Import *import, const Value *value, Layout layout)
{
    int order[ONNX_RANK] = {0}, *next = order;
    for (int side = 0; side < SIDES; side++)
        next = mempcpy(next, layout.axes[side], (size_t)layout.counts[side] * sizeof *next);
    Value ordered = transposed(*value, order);
    ModelLayer layer = {MODEL_CONSTANT, .constant = floats_of(import, &ordered)};
    return emit(import, layer, value->shape, layout).layer;
}

int place(Import *import, Value *value, Layout layout)
{
    if (!count_of(import, value->shape))
        refuse(import, "it gets a tensor without values");
    if (value->layer == CONSTANT)
        return place_constant(import, value, layout);
    ModelLayer copy = {MODEL_INTERLEAVING, .sources = {value->layer}, .source_count = 1, .runs = 1};
    if (!lies_in(import, value, layout))
        *value = emit(import, gathering(import, value, layout), value->shape, layout);
    else if (!extents_equal(layer_extent(import, value->layer), extent_in(layout, value->shape)))
        *value = emit(import, copy, value->shape, layout);
    return value->layer;
}
