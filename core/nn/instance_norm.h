/* Instance norm, which has no parameters, and the ReLU after it. */
#ifndef NN_INSTANCE_NORM_H
#define NN_INSTANCE_NORM_H

#include <stddef.h>

enum {
    INSTANCE_NORM_TERMS = 3
};

/* `x` is [samples][pixels][channels]. */
typedef struct {
    size_t samples, pixels;
    int channels;
    const float *x;
    float *terms; /* INSTANCE_NORM_TERMS for each channel of each sample */
} InstanceNorm;

/* Sets the terms. `y` may be `x`. */
void instance_norm_forward(InstanceNorm norm, float *y);

/* Takes the gradient of `y` to that of `x`, in place. */
void instance_norm_backward(InstanceNorm norm, float *gradient);

#endif
