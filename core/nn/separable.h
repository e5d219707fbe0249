/*
 * Pointwise and depthwise convolutions. They do so little with each value that memory would set
 * their speed, so they work band by band, and take the steps before and after them in cache.
 */
#ifndef NN_SEPARABLE_H
#define NN_SEPARABLE_H

#include "nn/convolution.h"
#include "nn/norm.h"
#include "nn/operand.h"

/* A depthwise geometry has one input to each output, and needs only PASS_FORWARD prepared. */
typedef struct {
    Convolution *convolution;
    bool depthwise;
    size_t samples;
    Operand input;        /* if it is in bfloat16, so is its gradient */
    bool bfloat16_output; /* in bfloat16; its channels must then be a multiple of 16 */
} Separable;

size_t separable_forward_bands(const Separable *separable);

/* Depthwise, there may be no addend. Unless NULL, `moments` gets a part for each band. */
bool separable_forward(const Separable *separable, const Finish *finish, float *output,
                       const Moments *moments, LoomError *error);

typedef struct {
    Operand output_gradient; /* with a blend */
    float *weight_gradient;  /* added to; may be NULL */
    float *input_gradient;   /* may be NULL */
    bool accumulate;
    /*
     * If the input has an epilogue, its gradient goes back through that too, as in
     * ChannelwiseKernels.activate_backward, with a part of the sums for each band.
     */
    const float *means;
    float *sums;
} SeparableGradients;

size_t separable_backward_bands(const Separable *separable);

bool separable_backward(const Separable *separable, const SeparableGradients *gradients,
                        LoomError *error);

#endif
