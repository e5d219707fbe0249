/*
 * A convolution as products with patches that lie in a padded copy of a few rows. The input's
 * gradient is stride by stride such direct convolutions, one for the pixels that share each set of
 * taps.
 */
#ifndef NN_DIRECT_CONVOLUTION_H
#define NN_DIRECT_CONVOLUTION_H

#include <evloom/node.h>

#include "nn/kernels/products.h"

typedef struct {
    int length;         /* of the source */
    int before, step;   /* window i begins at i * step - before */
    Taps taps;          /* of the filter, in the order of a window's pixels */
    int count;          /* of windows */
    int first, spacing; /* the result of window i goes to first + i * spacing */
    int span;           /* of the target */
} Axis;

typedef struct {
    Axis x, y;
    int bins, channels, columns;
} Direct;

Direct direct_forward(const Geometry *geometry);

/* For the input's pixels whose place, divided by the stride, leaves `phase` = y * stride + x. */
Direct direct_backward(const Geometry *geometry, int phase);

static inline size_t direct_depth(const Direct *direct)
{
    return (size_t)direct->x.taps.count * direct->y.taps.count * direct->channels;
}

typedef struct {
    size_t samples;
    const float *source, *panels;
    Finish finish;
    float *target;
    bool bfloat16; /* the weights are in bfloat16, and the source is rounded to match */
} ConvolutionPass;

bool direct_run(const Direct *direct, const ConvolutionPass *pass, LoomError *error);

/* The weights' gradient, as a set of panels for each of `parts` shares of the pixels. */
typedef struct {
    size_t samples, parts;
    const float *input, *output_gradient;
    float *panels;
    bool bfloat16; /* the products are in bfloat16 */
} WeightsPass;

/* There may be no more parts than rows of the output. */
bool direct_correlate(const Direct *direct, const WeightsPass *pass, LoomError *error);

#endif
