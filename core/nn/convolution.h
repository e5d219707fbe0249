/* A dense convolution and its two gradients, split over the idle cores. */
#ifndef NN_CONVOLUTION_H
#define NN_CONVOLUTION_H

#include "base/memory.h"
#include "nn/geometry.h"
#include "nn/kernels/channelwise.h"

/* The weights for one direction; see panels.h and winograd.h. */
typedef struct {
    Workspace panels, spectrum;
    bool bfloat16; /* the products are in bfloat16; see kernels/bfloat.h */
} PreparedWeights;

/* Set the first two and zero the rest. */
typedef struct {
    Geometry geometry;
    bool bfloat16; /* wherever that pays on this processor */
    PreparedWeights forward, backward;
    Workspace partials;
} Convolution;

enum {
    PASS_FORWARD = 1 << 0,
    PASS_BACKWARD = 1 << 1, /* to the input */
};

/* Copies weights, in PyTorch's layout, for those passes. Call it again when they change. */
bool convolution_prepare(Convolution *convolution, const float *weights, unsigned passes,
                         LoomError *error);

bool convolution_forward(const Convolution *convolution, size_t samples, const float *input,
                         const Finish *finish, float *output, LoomError *error);

/* Sets the input's gradient, or adds to it. */
bool convolution_backward_input(const Convolution *convolution, size_t samples,
                                const float *output_gradient, bool accumulate,
                                float *input_gradient, LoomError *error);

/* Adds to the weights' gradient, which has PyTorch's layout. */
bool convolution_backward_weights(Convolution *convolution, size_t samples, const float *input,
                                  const float *output_gradient, float *weight_gradient,
                                  LoomError *error);

/* Room for that gradient's panels, once for each part of a sum. It may lower their number. */
float *convolution_partials(Convolution *convolution, size_t *parts, LoomError *error);

void convolution_free(Convolution *convolution);

#endif
