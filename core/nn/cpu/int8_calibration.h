/*
 * Rounded weights shift the mean of each of a convolution's outputs. With the usual level of each
 * input channel, that shift can be taken out again (bias correction; Nagel et al., 2019). The
 * levels come from the first samples that the convolution sees.
 */
#ifndef NN_CPU_INT8_CALIBRATION_H
#define NN_CPU_INT8_CALIBRATION_H

#include "nn/backend.h"

typedef struct Calibration Calibration;

/* In the network's arena. */
Calibration *calibration_new(const Operation *operation, LoomNetwork *network);

/* Takes in a pass's input, unless it has seen enough. Returns whether the means have changed. */
bool calibration_observe(Calibration *self, const Operation *operation, const OperationPass *pass);

/* What each of an output's weights is multiplied by on average, in their order. Zeros at first. */
const float *calibration_means(const Calibration *self);

#endif
