/*
 * A convolution without groups or dilation, whose products are of bytes. The weights have a scale
 * for each output. The input gets one for each band of rows, from that band's own range, so no
 * value is ever clipped.
 *
 * Rounded weights shift each output's mean. Calibration measures the input channels' means on the
 * first samples, and takes that shift out again (bias correction; Nagel et al., 2019).
 */
#ifndef NN_CPU_INT8_CONVOLUTION_H
#define NN_CPU_INT8_CONVOLUTION_H

#include "nn/backend.h"

/* Zeroed, it is ready to be prepared. */
typedef struct {
    Workspace panels;
    Workspace terms; /* as QuantiseKernels.fold takes them */

    /* To calibrate, give it a zero for each input channel, and keep the weights' values. */
    double *channel_sums;
    size_t samples, next_calibration; /* in those sums, and when they are next put to use */
} Int8Convolution;

/* Whether it can run this convolution, and has enough to multiply for that to pay. */
bool int8_suits(const Operation *operation);

bool int8_prepare(Int8Convolution *self, const Operation *operation, LoomError *error);

bool int8_forward(Int8Convolution *self, const Operation *operation, const OperationPass *pass,
                  const Finish *finish, LoomError *error);

void int8_free(Int8Convolution *self);

#endif
