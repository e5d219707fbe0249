/* Pools and bilinear interpolation. */
#include <math.h>
#include <string.h>

#include "nn/cpu/executors.h"
#include "nn/kernels/pool.h"

/* A window's taps along one axis that are inside the image, and how many count in a mean. */
typedef struct {
    int first, count, counted;
} Reach;

static Reach reach_of(LoomAxis axis, int place, int length, bool counts_padding)
{
    int start = place * axis.stride - axis.before;
    if (start >= 0 && start + axis_span(axis) <= length)
        return (Reach){start, axis.size, axis.size};
    int skipped = DIVIDE_UP(MAX(-start, 0), axis.dilation);
    int count = MIN(DIVIDE_UP(length - start, axis.dilation), axis.size) - skipped;
    int padded = MIN(DIVIDE_UP(length + axis.after - start, axis.dilation), axis.size);
    return (Reach){start + skipped * axis.dilation, count, counts_padding ? padded : count};
}

/* A maximum saves its winners. */
static bool begin_pool(Operation *operation, LoomNetwork *network)
{
    (void)network;
    operation->saved_floats = operation->pool.average ? 0 : tensor_values(operation->output);
    return true;
}

static void pool_lines(const Lines *lines)
{
    const Operation *operation = lines->operation;
    const PoolKernels *kernels = PICK_KERNELS(pool);
    LoomPool pool = operation->pool;
    Extent from = operation->inputs[0]->extent, to = operation->output->extent;
    size_t channels = (size_t)from.channels, at = lines->first * to.width * channels;
    float *saved = lines->pass->saved && !pool.average
                       ? lines->pass->saved + lines->sample * operation->saved_floats
                       : NULL;
    for (size_t row = lines->first; row < lines->first + lines->count; row++) {
        Reach y = reach_of(pool.window.y, (int)row, from.height, pool.counts_padding);
        for (int column = 0; column < to.width; column++, at += channels) {
            Reach x = reach_of(pool.window.x, column, from.width, pool.counts_padding);
            Cells cells = {x.count, y.count, from.channels, pool.window.x.dilation * channels,
                           (size_t)pool.window.y.dilation * from.width * channels};
            size_t first = ((size_t)y.first * from.width + x.first) * channels;
            float factor = pool.average ? 1 / (float)(x.counted * y.counted) : 1;
            float *winners = saved ? saved + at : NULL;
            if (lines->pass->output_gradient)
                kernels->backward(&cells, winners, factor, output_gradient_of(lines) + at,
                                  input_gradient_of(lines, 0) + first);
            else if (pool.average)
                kernels->mean(&cells, factor, input_of(lines, 0) + first, output_of(lines) + at);
            else
                kernels->largest(&cells, input_of(lines, 0) + first, output_of(lines) + at,
                                 winners);
        }
    }
}

BY_ROWS(pool, pool_lines)

const Executor cpu_pool = {.begin = begin_pool, .forward = pool, .backward = pool};

/* The two places of the input between which an output lies, with their weights. */
typedef struct {
    size_t places[2];
    float weights[2];
} Between;

static Between between(Sampling sampling, size_t place, int length)
{
    double at = fmin(fmax((double)place * sampling.step + sampling.start, 0), length - 1);
    float beyond = (float)(at - floor(at));
    return (Between){{(size_t)at, (size_t)ceil(at)}, {1 - beyond, beyond}};
}

static void interpolate_lines(const Lines *lines)
{
    const Operation *operation = lines->operation;
    const ElementwiseKernels *kernels = PICK_KERNELS(elementwise);
    Extent from = operation->inputs[0]->extent, to = operation->output->extent;
    size_t channels = (size_t)from.channels, at = lines->first * to.width * channels;
    if (!lines->pass->output_gradient)
        memset(output_of(lines) + at, 0, lines->count * to.width * channels * sizeof(float));
    for (size_t row = lines->first; row < lines->first + lines->count; row++) {
        Between y = between(operation->interpolation.y, row, from.height);
        for (size_t column = 0; column < (size_t)to.width; column++, at += channels) {
            Between x = between(operation->interpolation.x, column, from.width);
            for (int i = 0; i < 4; i++) {
                size_t source = (y.places[i / 2] * from.width + x.places[i % 2]) * channels;
                float weight = y.weights[i / 2] * x.weights[i % 2];
                if (lines->pass->output_gradient)
                    kernels->add_scaled(channels, weight, output_gradient_of(lines) + at,
                                        input_gradient_of(lines, 0) + source);
                else
                    kernels->add_scaled(channels, weight, input_of(lines, 0) + source,
                                        output_of(lines) + at);
            }
        }
    }
}

BY_ROWS(interpolate, interpolate_lines)

const Executor cpu_interpolation = {.forward = interpolate, .backward = interpolate};
