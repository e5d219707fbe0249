/*
 * A convolution with any window and any groups. Each group's patches are copied into a matrix, a
 * band of pixels at a time (im2col). A depthwise one adds up its taps instead.
 */
#ifndef NN_CPU_GENERAL_CONVOLUTION_H
#define NN_CPU_GENERAL_CONVOLUTION_H

#include "nn/backend.h"

/* Zeroed, it is ready to be prepared. */
typedef struct {
    Workspace panels, turned_panels;
} GeneralConvolution;

bool general_prepare(GeneralConvolution *self, const Operation *operation, bool gets_gradients,
                     LoomError *error);

bool general_forward(const GeneralConvolution *self, const Operation *operation,
                     const OperationPass *pass, const Finish *finish, float *result,
                     LoomError *error);

/* From the gradient of the bare sums, in the pass. */
bool general_backward(const GeneralConvolution *self, const Operation *operation,
                      const OperationPass *pass, LoomError *error);

void general_free(GeneralConvolution *self);

#endif
