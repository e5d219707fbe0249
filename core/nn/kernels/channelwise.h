/* Arithmetic on rows of channels, in which each channel has its own coefficients. */
#ifndef NN_KERNELS_CHANNELWISE_H
#define NN_KERNELS_CHANNELWISE_H

#include <stddef.h>

#include "base/isa.h"

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_SILU,
    ACTIVATION_LEAKY, /* a tenth of what is below zero */
    ACTIVATION_MISH,
    ACTIVATION_LOGISTIC,
} Activation;

/* y = activation(x * scale + shift). Without a scale it is 1, without a shift 0. */
typedef struct {
    const float *scale, *shift;
    Activation activation;
} Epilogue;

/* The gradient before a norm is gradient * of_gradient + x * of_value + constant. */
typedef struct {
    const float *of_gradient, *of_value, *constant;
} Blend;

typedef struct {
    size_t count;
    int channels;
    size_t pitch;
} Rows;

typedef struct {
    /* `y` may be `x`. */
    void (*activate)(Rows rows, const Epilogue *epilogue, const float *x, float *y);

    /*
     * Takes the gradient, in place, back through the activation. `sums` gets each channel's sum of
     * it, and then of it times (x - mean).
     */
    void (*activate_backward)(Rows rows, const Epilogue *epilogue, const float *x,
                              const float *mean, float *gradient, float *sums);

    /* `moments` gets each channel's mean, and then its sum of squares about that mean. */
    void (*measure)(Rows rows, const float *x, float *moments);

    void (*blend)(Rows rows, const Blend *blend, const float *x, float *gradient);

    void (*add)(size_t count, const float *from, float *to);
} ChannelwiseKernels;

DECLARE_KERNELS(ChannelwiseKernels, channelwise);

#endif
