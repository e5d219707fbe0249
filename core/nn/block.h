/* What other layers may ask of a convolution's. */
#ifndef NN_BLOCK_H
#define NN_BLOCK_H

#include "nn/kernels/channelwise.h"
#include "nn/layer.h"

/* If the layer is a block that can, it adds `addend` to its output and activates the sum. */
bool block_take_sum(Layer *layer, Value *addend, Activation after);

#endif
