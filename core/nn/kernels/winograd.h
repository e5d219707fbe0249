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

/* A square of outputs. `image` counts the pixels before its image. */
typedef struct {
    size_t image;
    int x, y;
} Tile;

/* Some channels of a batch of images that have the geometry's size. */
typedef struct {
    const Geometry *geometry;
    size_t pitch; /* between pixels */
    int channels;
} Slab;

/* The points of a spectrum lie `pitch` floats apart, each with room for whole vectors. */
typedef struct {
    /* Each of the nine taps is `count` floats, a multiple of 16, and so is each point. */
    void (*from_weights)(const float *taps, size_t count, float *spectrum, size_t pitch);
    /* The same, with its rows of `width` paired as in bfloat16 panels. */
    void (*from_weights_bfloat16)(const float *taps, size_t count, size_t width, float *spectrum,
                                  size_t pitch);
    /* If `bfloat16`, the spectrum is in bfloat16, and `pitch` still counts floats. */
    void (*from_input)(Slab slab, Tile tile, const float *input, bool bfloat16, float *spectrum,
                       size_t pitch);
    void (*to_output)(Slab slab, Tile tile, const float *spectrum, size_t pitch,
                      const Finish *finish, float *output);

    /* The transposes of to_output and from_weights, which give the weights' gradient. */
    void (*from_gradient)(Slab slab, Tile tile, const float *gradient, float *spectrum,
                          size_t pitch);
    void (*to_weights)(const float *spectrum, size_t pitch, size_t count, float *taps,
                       size_t tap_pitch);
} WinogradKernels;

DECLARE_KERNELS(WinogradKernels, winograd);

#endif
