/* The maximum over windows of one image, and its gradient. */
#ifndef NN_KERNELS_POOL_H
#define NN_KERNELS_POOL_H

#include "base/isa.h"

/* Window i begins at i * stride - padding / 2. What lies outside the image is ignored. */
typedef struct {
    int size, stride;
    int padding; /* of both sides together; less than 2 * size - 1 */
} PoolWindow;

typedef struct {
    PoolWindow window;
    int width, height, channels; /* of the input */
    int columns, rows;           /* of the output */
} Pooling;

/* `winners` has the output's shape, and says which cell of a window won: of equals, the first. */
typedef struct {
    /* `winners` may be NULL. */
    void (*forward)(const Pooling *pooling, const float *input, float *output, float *winners);
    /* Adds to the input's gradient. */
    void (*backward)(const Pooling *pooling, const float *winners, const float *output_gradient,
                     float *input_gradient);
} PoolKernels;

DECLARE_KERNELS(PoolKernels, pool);

#endif
