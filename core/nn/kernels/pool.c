#include "nn/kernels/pool.h"

#include <math.h>
#include <stdbool.h>

#include "base/numbers.h"
#include "base/vector.h"

/* The part of a window that is inside the image. */
typedef struct {
    int columns, rows;
    size_t first; /* its first float */
} Cells;

INLINE Cells cells_of(const Pooling *shape, int column, int row)
{
    PoolWindow window = shape->window;
    int x = column * window.stride - window.padding / 2;
    int y = row * window.stride - window.padding / 2;
    return (Cells){MIN(x + window.size, shape->width) - MAX(x, 0),
                   MIN(y + window.size, shape->height) - MAX(y, 0),
                   ((size_t)MAX(y, 0) * shape->width + MAX(x, 0)) * shape->channels};
}

INLINE size_t cell_at(const Pooling *shape, Cells cells, int x, int y)
{
    return cells.first + ((size_t)y * shape->width + x) * shape->channels;
}

INLINE void take_largest(const Pooling *shape, Cells cells, const float *input, float *output,
                         float *winners)
{
    for (int at = 0, left = shape->channels; left > 0; at += LANES, left -= LANES) {
        Floats largest = splat(-INFINITY);
        Floats winner = {0};
        Floats number = {0};
        for (int y = 0; y < cells.rows; y++)
            for (int x = 0; x < cells.columns; x++, number += 1) {
                Floats value = load_some(input + cell_at(shape, cells, x, y) + at, left);
                winner = choose(value > largest, number, winner);
                largest = larger(value, largest);
            }
        store_some(output + at, largest, left);
        if (winners)
            store_some(winners + at, winner, left);
    }
}

static void forward(const Pooling *pooling, const float *input, float *output, float *winners)
{
    Pooling shape = *pooling;
    size_t at = 0;
    for (int row = 0; row < shape.rows; row++)
        for (int column = 0; column < shape.columns; column++, at += shape.channels)
            take_largest(&shape, cells_of(&shape, column, row), input, output + at,
                         winners ? winners + at : NULL);
}

INLINE void reward_winners(const Pooling *shape, Cells cells, const float *winners,
                           const float *output_gradient, float *input_gradient)
{
    for (int at = 0, left = shape->channels; left > 0; at += LANES, left -= LANES) {
        Floats winner = load_some(winners + at, left);
        Floats gradient = load_some(output_gradient + at, left);
        Floats number = {0};
        for (int y = 0; y < cells.rows; y++)
            for (int x = 0; x < cells.columns; x++, number += 1)
                add_to(input_gradient + cell_at(shape, cells, x, y) + at,
                       choose(winner == number, gradient, splat(0)), left);
    }
}

static void backward(const Pooling *pooling, const float *winners, const float *output_gradient,
                     float *input_gradient)
{
    Pooling shape = *pooling;
    size_t at = 0;
    for (int row = 0; row < shape.rows; row++)
        for (int column = 0; column < shape.columns; column++, at += shape.channels)
            reward_winners(&shape, cells_of(&shape, column, row), winners + at,
                           output_gradient + at, input_gradient);
}

const PoolKernels KERNELS(pool) = {forward, backward};
