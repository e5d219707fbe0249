/* The transforms of Winograd's F(4x4, 3x3), which needs a quarter of the multiplications. */
#ifndef NN_KERNELS_WINOGRAD_H
#define NN_KERNELS_WINOGRAD_H

#include <stdbool.h>

#include "nn/geometry.h"
#include "nn/kernels/channelwise.h"

enum {
    TILE_SIDE = 4,
    SPECTRUM_SIDE = 6,
    SPECTRUM_POINTS = SPECTRUM_SIDE * SPECTRUM_SIDE,
};

/* A square of outputs. `image` counts the pixel groups, of `channels` floats, before its image. */
typedef struct {
    size_t image;
    int x, y;
} Tile;

/* The points of a spectrum lie `pitch` floats apart, each with all its channels. */
typedef struct {
    /* Each of the nine taps is `count` floats, and so is each point. */
    void (*from_weights)(const float *taps, size_t count, float *spectrum, size_t pitch);
    void (*from_input)(const Geometry *geometry, Tile tile, const float *input, float *spectrum,
                       size_t pitch);
    void (*to_output)(const Geometry *geometry, Tile tile, const float *spectrum, size_t pitch,
                      const Epilogue *epilogue, bool accumulate, float *output);
} WinogradKernels;

DECLARE_KERNELS(WinogradKernels, winograd);

#endif
