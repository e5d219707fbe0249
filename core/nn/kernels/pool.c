#include "nn/kernels/pool.h"

#include <math.h>

#include "base/numbers.h"
#include "base/vector.h"

enum {
    WIDE = 4 /* vectors that are reduced side by side */
};

/* Reads whole vectors, and so up to 64 bytes past the input. */
INLINE void reduce(int vectors, bool sums, Cells cells, float factor, const float *input,
                   float *output, int left)
{
    Floats results[WIDE];
    UNROLLED
    for (int i = 0; i < vectors; i++)
        results[i] = splat(sums ? 0 : -INFINITY);
    for (int y = 0; y < cells.rows; y++)
        for (int x = 0; x < cells.columns; x++) {
            UNROLLED
            for (ptrdiff_t i = 0; i < vectors; i++) {
                Floats value = load(input + y * cells.below + x * cells.right + i * LANES);
                results[i] = sums ? results[i] + value : larger(value, results[i]);
            }
        }
    UNROLLED
    for (ptrdiff_t i = 0; i < vectors; i++)
        store_some(output + i * LANES, results[i] * factor, left);
}

INLINE void reduce_channels(bool sums, Cells cells, float factor, const float *input, float *output)
{
    int at = 0;
    for (; at + WIDE * LANES <= cells.channels; at += WIDE * LANES)
        reduce(WIDE, sums, cells, factor, input + at, output + at, LANES);
    for (; at < cells.channels; at += LANES)
        reduce(1, sums, cells, factor, input + at, output + at, cells.channels - at);
}

static void largest(const Cells *window, const float *input, float *output, float *winners)
{
    Cells cells = *window;
    reduce_channels(false, cells, 1, input, output);
    for (int at = 0, left = cells.channels; winners && left > 0; at += LANES, left -= LANES) {
        Floats best = load_some(output + at, left), winner = {0};
        for (int y = cells.rows - 1; y >= 0; y--)
            for (int x = cells.columns - 1; x >= 0; x--)
                winner = choose(load(input + y * cells.below + x * cells.right + at) == best,
                                splat((float)(y * cells.columns + x)), winner);
        store_some(winners + at, winner, left);
    }
}

static void mean(const Cells *cells, float factor, const float *input, float *output)
{
    reduce_channels(true, *cells, factor, input, output);
}

static void backward(const Cells *window, const float *winners, float factor,
                     const float *output_gradient, float *input_gradient)
{
    Cells cells = *window;
    for (int at = 0, left = cells.channels; left > 0; at += LANES, left -= LANES) {
        Floats gradient = load_some(output_gradient + at, left) * factor;
        Floats winner = winners ? load_some(winners + at, left) : splat(0), number = {0};
        for (int y = 0; y < cells.rows; y++)
            for (int x = 0; x < cells.columns; x++, number += winners ? 1.0F : 0.0F)
                add_to(input_gradient + y * cells.below + x * cells.right + at,
                       choose(winner == number, gradient, splat(0)), left);
    }
}

const PoolKernels KERNELS(pool) = {.largest = largest, .mean = mean, .backward = backward};
