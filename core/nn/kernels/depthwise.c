#include "nn/kernels/depthwise.h"

#include "base/vector.h"

INLINE void multiply_add(const float *a, const float *b, float *sum, int channels)
{
    for (int at = 0, left = channels; left > 0; at += LANES, left -= LANES) {
        Floats product = load_some(a + at, left) * load_some(b + at, left);
        store_some(sum + at, load_some(sum + at, left) + product, left);
    }
}

/* The input pixel that a tap of the filter sees from an output pixel, or -1 outside the image. */
INLINE ptrdiff_t seen_from(const Geometry *shape, int column, int row, int tap_x, int tap_y)
{
    int x = column * shape->stride + tap_x - shape->size / 2;
    int y = row * shape->stride + tap_y - shape->size / 2;
    return x >= 0 && x < shape->width && y >= 0 && y < shape->height ? y * shape->width + x : -1;
}

static void forward(const Geometry *geometry, const float *filters, const float *input,
                    float *output)
{
    Geometry shape = *geometry;
    ptrdiff_t channels = shape.outputs;
    for (int row = 0; row < output_height(&shape); row++)
        for (int column = 0; column < output_width(&shape); column++, output += channels) {
            const float *filter = filters;
            memcpy(output, filters + fan_in(&shape) * channels, channels * sizeof *output);
            for (int y = 0; y < shape.size; y++)
                for (int x = 0; x < shape.size; x++, filter += channels) {
                    ptrdiff_t pixel = seen_from(&shape, column, row, x, y);
                    if (pixel >= 0)
                        multiply_add(filter, input + pixel * channels, output, shape.outputs);
                }
        }
}

static void backward(const Geometry *geometry, const float *filters, const float *input,
                     const float *output_gradient, float *input_gradient, float *filter_gradient)
{
    Geometry shape = *geometry;
    ptrdiff_t channels = shape.outputs;
    const float *gradient = output_gradient;
    for (int row = 0; row < output_height(&shape); row++)
        for (int column = 0; column < output_width(&shape); column++, gradient += channels) {
            ptrdiff_t tap = 0;
            for (int y = 0; y < shape.size; y++)
                for (int x = 0; x < shape.size; x++, tap += channels) {
                    ptrdiff_t at = seen_from(&shape, column, row, x, y) * channels;
                    if (at < 0)
                        continue;
                    multiply_add(gradient, filters + tap, input_gradient + at, shape.outputs);
                    multiply_add(gradient, input + at, filter_gradient + tap, shape.outputs);
                }
            for (int channel = 0; channel < shape.outputs; channel++)
                filter_gradient[tap + channel] += gradient[channel];
        }
}

const DepthwiseKernels KERNELS(depthwise) = {forward, backward};
