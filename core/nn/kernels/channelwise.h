/* Arithmetic on rows of channels, in which each channel has its own coefficients. */
#ifndef NN_KERNELS_CHANNELWISE_H
#define NN_KERNELS_CHANNELWISE_H

#include <evloom/activation.h>

#include <stdbool.h>
#include <stddef.h>

#include "base/isa.h"

/* Whether it is two straight lines that meet at zero. */
static inline bool is_hinge(LoomActivation activation)
{
    return activation == LOOM_IDENTITY || activation == LOOM_RELU || activation == LOOM_LEAKY;
}

/* y = activation(x * scale + shift). Without a scale it is 1, without a shift 0. */
typedef struct {
    const float *scale, *shift;
    LoomActivation activation;
} Epilogue;

/*
 * y = after(epilogue(x) + addend). The addend has y's layout and may be y. Without one there is no
 * `after`; with one, both activations must be hinges.
 */
typedef struct {
    Epilogue epilogue;
    const float *addend;
    LoomActivation after;
} Finish;

/* The same for the part of y that begins `at` floats in, with this channel. */
static inline Finish finish_from(Finish whole, size_t at, int channel)
{
    whole.epilogue.scale = whole.epilogue.scale ? whole.epilogue.scale + channel : NULL;
    whole.epilogue.shift = whole.epilogue.shift ? whole.epilogue.shift + channel : NULL;
    whole.addend = whole.addend ? whole.addend + at : NULL;
    return whole;
}

/* The gradient before a norm is gradient * of_gradient + x * of_value + constant. */
typedef struct {
    const float *of_gradient, *of_value, *constant;
} Blend;

typedef struct {
    size_t count;
    int channels;
    size_t pitch;
    bool bfloat16; /* `x` and a blend's gradient are in bfloat16; channels then fill vectors */
    /*
     * If given, it gets in bfloat16 what a kernel would write for bfloat16 rows, or what measure()
     * reads. That spares a pass.
     */
    float *rounded;
} Rows;

typedef struct {
    /* `y` may be `x`. */
    void (*activate)(Rows rows, const Epilogue *epilogue, const float *x, float *y);
    /* Rows in bfloat16 can have no addend. */
    void (*finish)(Rows rows, const Finish *finish, const float *x, float *y);

    /* Takes the gradient, in place, back through a hinge whose results were `y`. */
    void (*hinge_backward)(size_t count, LoomActivation hinge, const float *y, float *gradient);

    /*
     * Takes the gradient, in place, back through the activation. `sums` gets each channel's sum of
     * it, and then of it times (x - mean).
     */
    void (*activate_backward)(Rows rows, const Epilogue *epilogue, const float *x,
                              const float *mean, float *gradient, float *sums);

    /* `moments` gets each channel's mean, and then its sum of squares about it. Not in bfloat16. */
    void (*measure)(Rows rows, const float *x, float *moments);

    /* `result` may be `gradient`. */
    void (*blend)(Rows rows, const Blend *blend, const float *x, const float *gradient,
                  float *result);

    void (*add)(size_t count, const float *from, float *to);

    /* Rounds to bfloat16. `to` may be `from`. It reads and writes whole vectors. */
    void (*round_to_bfloat16)(size_t count, const float *from, float *to);
} ChannelwiseKernels;

DECLARE_KERNELS(ChannelwiseKernels, channelwise);

#endif
