/* The maximum or the mean of one window's pixels, and their gradients. */
#ifndef NN_KERNELS_POOL_H
#define NN_KERNELS_POOL_H

#include <stddef.h>

#include "base/isa.h"

/* The part of a window that is inside the image. Arrays of the input begin at its first pixel. */
typedef struct {
    int columns, rows, channels;
    size_t right, below; /* from one of its pixels to the next */
} Cells;

/* `winners` says for each channel which pixel won: of equals, the first. */
typedef struct {
    /* `winners` may be NULL. */
    void (*largest)(const Cells *cells, const float *input, float *output, float *winners);
    /* The sum times `factor`. */
    void (*mean)(const Cells *cells, float factor, const float *input, float *output);
    /* Adds `factor` times the gradient to the winners', or without them to every pixel's. */
    void (*backward)(const Cells *cells, const float *winners, float factor,
                     const float *output_gradient, float *input_gradient);
} PoolKernels;

DECLARE_KERNELS(PoolKernels, pool);

#endif
