/* A convolution and its gradients as the definition has them. */
#ifndef TESTS_PLAIN_CONVOLUTION_H
#define TESTS_PLAIN_CONVOLUTION_H

#include "nn/geometry.h"

/* The results are added to. Without an output gradient there is only the forward pass. */
typedef struct {
    const float *input, *weights, *output_gradient;
    float *output, *input_gradient, *weight_gradient;
} PlainConvolution;

static inline void plain_tap(const Geometry *shape, const PlainConvolution *plain, size_t from,
                             size_t to, int tap)
{
    for (size_t output = 0; output < (size_t)shape->outputs; output++)
        for (size_t input = 0; input < (size_t)shape->inputs; input++) {
            size_t in = from * shape->inputs + input;
            size_t out = to * shape->outputs + output;
            size_t weight = (output * shape->inputs + input) * shape->size * shape->size + tap;
            plain->output[out] += plain->input[in] * plain->weights[weight];
            if (!plain->output_gradient)
                continue;
            plain->input_gradient[in] += plain->output_gradient[out] * plain->weights[weight];
            plain->weight_gradient[weight] += plain->output_gradient[out] * plain->input[in];
        }
}

static inline void plain_convolution(const Geometry *shape, size_t samples,
                                     const PlainConvolution *plain)
{
    size_t columns = (size_t)output_width(shape);
    size_t rows = (size_t)output_height(shape);
    for (size_t to = 0; to < samples * rows * columns * shape->bins; to++)
        for (int tap = 0; tap < shape->size * shape->size; tap++) {
            size_t pixel = to / shape->bins;
            int x = (int)(pixel % columns) * shape->stride + tap % shape->size - padding(shape);
            int y =
                (int)(pixel / columns % rows) * shape->stride + tap / shape->size - padding(shape);
            size_t from = (pixel / columns / rows * shape->height + y) * shape->width + x;
            if (x >= 0 && x < shape->width && y >= 0 && y < shape->height)
                plain_tap(shape, plain, from * shape->bins + to % shape->bins, to, tap);
        }
}

#endif
