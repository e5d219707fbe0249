/* The builders of operations that have no parameters. */
#include "base/numbers.h"
#include "nn/network.h"

/* Appends an operation with the type and attributes of `like`. */
static LoomTensor *add(LoomNetwork *network, Operation like, LoomTensor *const *inputs, int count,
                       Extent output)
{
    Operation *operation = network_append(network, like.type, inputs, count, output);
    if (!operation)
        return NULL;
    FOR_INPUTS (i, operation)
        like.inputs[i] = operation->inputs[i];
    like.output = operation->output;
    like.earlier = operation->earlier;
    *operation = like;
    return like.output;
}

static LoomTensor *refuse_pair(LoomNetwork *network, const char *verb, Extent a, Extent b)
{
    loom_fail(network->error, "cannot %s features of %dx%dx%d with features of %dx%dx%d", verb,
              a.width, a.height, a.channels, b.width, b.height, b.channels);
    return NULL;
}

/* 0 if they clash. */
static int broadcast(int a, int b)
{
    return a == b || a == 1 || b == 1 ? MAX(a, b) : 0;
}

LoomTensor *add_elementwise(LoomNetwork *network, Function function, LoomTensor *first,
                            LoomTensor *second, LoomActivation activation)
{
    if (!first || !second)
        return NULL;
    Extent a = first->extent, b = second->extent;
    Extent to = {broadcast(a.width, b.width), broadcast(a.height, b.height),
                 broadcast(a.channels, b.channels)};
    if (!extent_floats(to))
        return refuse_pair(network, "combine", a, b);
    return add(network, (Operation){OPERATION_ELEMENTWISE, .elementwise = {function, activation}},
               (LoomTensor *[]){first, second}, 2, to);
}

LoomTensor *loom_sum(LoomNetwork *network, LoomTensor *first, LoomTensor *second,
                     LoomActivation activation)
{
    return add_elementwise(network, FUNCTION_ADD, first, second, activation);
}

LoomTensor *loom_product(LoomNetwork *network, LoomTensor *first, LoomTensor *second)
{
    return add_elementwise(network, FUNCTION_MULTIPLY, first, second, LOOM_IDENTITY);
}

LoomTensor *add_constant(LoomNetwork *network, Extent extent, const float *values)
{
    return add(network, (Operation){OPERATION_CONSTANT, .constant = values}, NULL, 0, extent);
}

LoomTensor *add_gather(LoomNetwork *network, LoomTensor *input, Extent output, GatherTables tables)
{
    if (!tables.rows || !tables.columns || !tables.channels)
        return NULL;
    return add(network, (Operation){OPERATION_GATHER, .gather = tables}, &input, 1, output);
}

/* How the places along one axis of an output read the input's: (first + i * step) / repeats. */
typedef struct {
    int count, first, step, repeats;
} Walk;

static int32_t *table_of(LoomNetwork *network, Walk walk, int length, int pitch)
{
    int32_t *table = arena_alloc(&network->arena, walk.count * sizeof *table, network->error);
    for (int i = 0; table && i < walk.count; i++) {
        int place = (walk.first + i * walk.step) / walk.repeats;
        table[i] = place < length ? place * pitch : -1;
    }
    return table;
}

static Walk straight(int count)
{
    return (Walk){count, 0, 1, 1};
}

static LoomTensor *add_walks(LoomNetwork *network, LoomTensor *input, Walk x, Walk y, Walk channel)
{
    if (!input)
        return NULL;
    Extent from = input->extent;
    return add_gather(network, input, (Extent){x.count, y.count, channel.count},
                      (GatherTables){table_of(network, y, from.height, from.width * from.channels),
                                     table_of(network, x, from.width, from.channels),
                                     table_of(network, channel, from.channels, 1)});
}

LoomTensor *loom_slice(LoomNetwork *network, LoomTensor *input, int first, int channels)
{
    Extent from = loom_extent(input);
    return add_walks(network, input, straight(from.width), straight(from.height),
                     (Walk){channels, first, 1, 1});
}

LoomTensor *loom_padding(LoomNetwork *network, LoomTensor *input, int width, int height)
{
    Extent from = loom_extent(input);
    if (from.width == width && from.height == height)
        return input;
    return add_walks(network, input, straight(width), straight(height), straight(from.channels));
}

LoomTensor *loom_upsampling(LoomNetwork *network, LoomTensor *input, int factor)
{
    Extent from = loom_extent(input);
    if ((int64_t)MAX(from.width, from.height) * factor > 2 * (int64_t)LOOM_MAX_SIDE) {
        loom_fail(network->error, "enlarged features may have at most %d pixels a side",
                  2 * LOOM_MAX_SIDE);
        return NULL;
    }
    return add_walks(network, input, (Walk){factor * from.width, 0, 1, factor},
                     (Walk){factor * from.height, 0, 1, factor}, straight(from.channels));
}

LoomTensor *add_block_gather(LoomNetwork *network, LoomTensor *input, LoomSensor block,
                             const int32_t *picks, int channels)
{
    if (!input)
        return NULL;
    Extent from = input->extent;
    if (from.width % block.width || from.height % block.height) {
        loom_fail(network->error, "features of %dx%d are not made of blocks of %dx%d", from.width,
                  from.height, block.width, block.height);
        return NULL;
    }
    Walk x = {from.width / block.width, 0, block.width, 1};
    Walk y = {from.height / block.height, 0, block.height, 1};
    int row = from.width * from.channels, block_row = block.width * from.channels;
    int32_t *offsets = arena_alloc(&network->arena, channels * sizeof *offsets, network->error);
    for (int i = 0; offsets && i < channels; i++)
        offsets[i] = picks[i] < 0 ? -1 : picks[i] / block_row * row + picks[i] % block_row;
    return add_gather(network, input, (Extent){x.count, y.count, channels},
                      (GatherTables){table_of(network, y, from.height, row),
                                     table_of(network, x, from.width, from.channels), offsets});
}

LoomTensor *add_interleaving(LoomNetwork *network, LoomTensor *const *inputs, int count,
                             size_t runs, Extent output)
{
    if (count > OPERATION_INPUTS) {
        loom_fail(network->error, "at most %d tensors can be joined at once", OPERATION_INPUTS);
        return NULL;
    }
    return add(network, (Operation){OPERATION_CONCATENATION, .runs = runs}, inputs, count, output);
}

LoomTensor *loom_concatenation(LoomNetwork *network, LoomTensor *const *inputs, int count)
{
    Extent whole = {0};
    for (int i = 0; i < count; i++) {
        if (!inputs[i])
            return NULL;
        Extent part = inputs[i]->extent;
        if (i > 0 && (part.width != whole.width || part.height != whole.height))
            return refuse_pair(network, "join", whole, part);
        whole = (Extent){part.width, part.height, whole.channels + part.channels};
    }
    return add_interleaving(network, inputs, count, extent_pixels(whole), whole);
}

LoomTensor *add_interpolation(LoomNetwork *network, LoomTensor *input, LoomSensor size, Sampling x,
                              Sampling y)
{
    return add(network, (Operation){OPERATION_INTERPOLATION, .interpolation = {x, y}}, &input, 1,
               (Extent){size.width, size.height, loom_extent(input).channels});
}

static bool never_misses(LoomAxis axis, int length)
{
    return MAX(axis.before, axis.after) < axis_span(axis) &&
           (axis.dilation <= length || !axis.before);
}

LoomTensor *loom_pool(LoomNetwork *network, LoomTensor *input, LoomPool pool)
{
    if (!input)
        return NULL;
    Extent from = input->extent;
    Extent to = {axis_outputs(pool.window.x, from.width, pool.rounds_up),
                 axis_outputs(pool.window.y, from.height, pool.rounds_up), from.channels};
    if (extent_pixels(to) && never_misses(pool.window.x, from.width) &&
        never_misses(pool.window.y, from.height))
        return add(network, (Operation){OPERATION_POOL, .pool = pool}, &input, 1, to);
    loom_fail(network->error, "a pool of %dx%d does not fit features of %dx%d",
              axis_span(pool.window.x), axis_span(pool.window.y), from.width, from.height);
    return NULL;
}

LoomTensor *add_global_pool(LoomNetwork *network, LoomTensor *input, bool average)
{
    Extent from = loom_extent(input);
    LoomWindow whole = {{from.width, 1, 1, 0, 0}, {from.height, 1, 1, 0, 0}};
    return loom_pool(network, input, (LoomPool){.window = whole, .average = average});
}

LoomTensor *loom_global_average(LoomNetwork *network, LoomTensor *input)
{
    return add_global_pool(network, input, true);
}

LoomTensor *add_softmax(LoomNetwork *network, LoomTensor *input)
{
    return add(network, (Operation){.type = OPERATION_SOFTMAX}, &input, 1, loom_extent(input));
}

LoomTensor *add_layer_norm(LoomNetwork *network, LoomTensor *input, float epsilon)
{
    return add(network, (Operation){OPERATION_LAYER_NORM, .epsilon = epsilon}, &input, 1,
               loom_extent(input));
}

LoomTensor *add_matrix_product(LoomNetwork *network, LoomTensor *left, LoomTensor *right)
{
    if (!left || !right)
        return NULL;
    Extent a = left->extent, b = right->extent;
    if (a.height != b.height || a.channels != b.width)
        return refuse_pair(network, "multiply", a, b);
    return add(network, (Operation){.type = OPERATION_MATRIX_PRODUCT},
               (LoomTensor *[]){left, right}, 2, (Extent){a.width, a.height, b.channels});
}
