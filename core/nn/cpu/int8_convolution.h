/*
 * A convolution without groups or dilation, whose products are of bytes. The weights have a scale
 * for each output. The input gets one for each band of rows, from that band's own range, so no
 * value is ever clipped and nothing has to be calibrated.
 */
#ifndef NN_CPU_INT8_CONVOLUTION_H
#define NN_CPU_INT8_CONVOLUTION_H

#include "nn/backend.h"

/* Zeroed, it is ready to be prepared. */
typedef struct {
    Workspace panels;
    Workspace terms; /* for each output what a unit of its weights is worth, and then their sum */
} Int8Convolution;

/* Whether it can run this convolution, and has enough to multiply for that to pay. */
bool int8_suits(const Operation *operation);

bool int8_prepare(Int8Convolution *self, const Operation *operation, LoomError *error);

bool int8_forward(const Int8Convolution *self, const Operation *operation,
                  const OperationPass *pass, const Finish *finish, LoomError *error);

void int8_free(Int8Convolution *self);

#endif
