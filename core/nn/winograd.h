/* A 3x3 convolution of stride 1, or its weights' gradient, as 36 matrix products. */
#ifndef NN_WINOGRAD_H
#define NN_WINOGRAD_H

#include "base/memory.h"
#include "nn/direct_convolution.h"

/* Whether the saved multiplications outweigh the transforms. */
bool winograd_suits(const Geometry *geometry);

/*
 * Transforms the panels of a small filter once, into `spectrum`. That of a large one stays empty:
 * it is four times the size, and is made anew in cache faster than it is read from memory.
 */
bool winograd_prepare(const Geometry *geometry, const float *panels, bool bfloat16,
                      Workspace *spectrum, LoomError *error);

bool winograd_run(const Geometry *geometry, const Workspace *spectrum, const ConvolutionPass *pass,
                  LoomError *error);

/* There may be no more parts than tiles of 4x4 pixels. */
bool winograd_correlate(const Geometry *geometry, const WeightsPass *pass, LoomError *error);

#endif
