/* What follows a convolution: its bias, and a batch norm. Either may be absent. */
#ifndef NN_NORM_H
#define NN_NORM_H

#include "base/memory.h"
#include "nn/kernels/channelwise.h"
#include "nn/parameters.h"

#define NORM_EPSILON 1e-5

typedef struct {
    int channels;
    LoomParameter *offset; /* the convolution's bias, which is never added to its sums */
    LoomParameter *weight, *bias, *running_mean, *running_variance;
    Workspace sums;
} Norm;

/* A pass keeps this many floats for each channel, as its "terms". */
enum {
    NORM_TERMS = 4
};

/* Declares the batch norm's own parameters. Set `channels` first. */
bool norm_declare(Norm *norm, const ParameterSource *source, const char *prefix, LoomError *error);

/* The terms of inference, from the running statistics. */
void norm_use_stored(const Norm *norm, float *terms);

/*
 * A batch norm's terms in training, from the statistics of `x`, which also move the running ones.
 * Each pixel has `bins` rows of channels.
 */
bool norm_use_batch(Norm *norm, size_t pixels, int bins, const float *x, float *terms,
                    LoomError *error);

/* What ChannelwiseKernels.measure found in each part of a batch. */
typedef struct {
    size_t parts;
    int width; /* of a row: the channels of all bins */
    float *values, *rows;
} Moments;

/* norm_use_batch() in steps, for those who measure each part as they make it. */
bool norm_begin_moments(Norm *norm, size_t parts, int bins, Moments *moments, LoomError *error);
/* `rounded` is as in Rows. */
void moments_measure(const Moments *moments, size_t part, size_t rows, const float *x,
                     float *rounded);
void norm_use_moments(const Norm *norm, const Moments *moments, float *terms);

Epilogue norm_epilogue(const Norm *norm, const float *terms, LoomActivation activation);

void norm_forward(const Norm *norm, const Finish *finish, size_t rows, const float *x, float *y);

/* The centres about which gradients are weighed; see ChannelwiseKernels.activate_backward. */
const float *norm_means(const Norm *norm, const float *terms);

/* Room for the sums, in that kernel's form, of each part of a batch. */
float *norm_gradient_sums(Norm *norm, size_t parts, LoomError *error);

/*
 * Turns those sums into the parameters' gradients, and the Blend that gives the gradient of `x`.
 * It lasts until the next call. `from_batch` says which terms these are.
 */
Blend norm_settle_gradient(Norm *norm, const float *terms, bool from_batch, size_t parts,
                           size_t rows);

/* Takes a gradient, in place, back through the activation. Returns the parts of its sums, or 0. */
size_t norm_activation_backward(Norm *norm, const float *terms, LoomActivation activation,
                                size_t rows, const float *x, float *gradient, LoomError *error);

/* Applies a Blend in place. */
void norm_blend(const Norm *norm, const Blend *blend, size_t rows, const float *x, float *gradient);

#endif
