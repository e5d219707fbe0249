/* A 3x3 convolution of stride 1 as 36 matrix products. */
#ifndef NN_WINOGRAD_H
#define NN_WINOGRAD_H

#include "base/memory.h"
#include "nn/kernels/winograd.h"

typedef struct {
    Geometry geometry;
    Workspace spectrum; /* of the weights */
} Winograd;

/* Whether the saved multiplications outweigh the transforms and the larger weights. */
bool winograd_suits(const Geometry *geometry);

/* `matrix` is [y][x][input][output], without gaps. */
bool winograd_prepare(Winograd *winograd, const Geometry *geometry, const float *matrix,
                      LoomError *error);

bool winograd_run(const Winograd *winograd, size_t samples, const float *input,
                  const Epilogue *epilogue, bool accumulate, float *output, LoomError *error);

#endif
