/*
 * A convolution without groups or dilation, whose products are of bytes. The weights have a scale
 * for each output. The input gets one for each band of rows, from that band's own range, so no
 * value is ever clipped.
 */
#ifndef NN_CPU_INT8_CONVOLUTION_H
#define NN_CPU_INT8_CONVOLUTION_H

#include "nn/cpu/int8_calibration.h"
#include "nn/kernels/quantise.h"

/* Zeroed, it is ready to be prepared. */
typedef struct {
    Workspace panels, term_room;
    WeightTerms terms;
    Calibration *calibration; /* unless NULL, forward needs the weights' own values too */
} Int8Convolution;

/* Whether it can run this convolution, and has enough to multiply for that to pay. */
bool int8_suits(const Operation *operation);

bool int8_prepare(Int8Convolution *self, const Operation *operation, LoomError *error);

bool int8_forward(Int8Convolution *self, const Operation *operation, const OperationPass *pass,
                  const Finish *finish, LoomError *error);

void int8_free(Int8Convolution *self);

#endif
