/*
 * The input's gradient for a wide filter on few channels, which would leave a direct convolution's
 * vectors half empty. Each window's products are made for a whole row of the filter, and folded
 * onto the input.
 */
#ifndef NN_FOLD_H
#define NN_FOLD_H

#include "base/memory.h"
#include "nn/direct_convolution.h"

/* Whether that takes clearly fewer products than direct convolutions do. */
bool fold_suits(const Geometry *geometry);

/* From weights in PyTorch's layout. */
bool fold_prepare(const Geometry *geometry, const float *weights, Workspace *panels,
                  LoomError *error);

/* The source is the output's gradient. The finish may only have the target as its addend. */
bool fold_run(const Geometry *geometry, const ConvolutionPass *pass, LoomError *error);

#endif
