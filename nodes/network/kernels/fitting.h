/* The loops of fit_tensor.c. */
#ifndef NETWORK_KERNELS_FITTING_H
#define NETWORK_KERNELS_FITTING_H

#include <evloom/node.h>

#include <evloom/kernels.h>

/* A row of pixels, and for each the place of its source within a row of the input, in floats. */
typedef struct {
    int pixels, channels;
    const uint32_t *sources;
} RowPlan;

typedef struct {
    void (*gather)(RowPlan plan, const float *input, float *row);
    void (*scatter)(RowPlan plan, const float *row, float *input); /* it adds */
    /* v / sqrt(1 + |v|). The two may be the same. */
    void (*compress)(const float *values, float *compressed, size_t count);
    /* From the gradient of that to the gradient of the values. Those two may be the same. */
    void (*compress_backward)(const float *values, const float *given, float *gradient,
                              size_t count);
} FittingKernels;

DECLARE_KERNELS(FittingKernels, fitting);

#endif
