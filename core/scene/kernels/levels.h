/* The log brightness of a video's pixels, in doubles. */
#ifndef SCENE_KERNELS_LEVELS_H
#define SCENE_KERNELS_LEVELS_H

#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"

enum {
    LEVELS_RUN = 64,
    LINEAR_BELOW = 20, /* luma */
    WHOLE_LUMAS = 256,
    FLOAT_LUMA = sizeof(float), /* as `channels`: a pixel is its luma, from 0 to 1 */
};

/* Up to LEVELS_RUN pixels of a row. */
typedef struct {
    size_t count;
    const uint8_t *pixels;
    int channels;
    const float *given; /* levels, in place of the pixels */
    const double *before;
    double hysteresis; /* how far a given level may lead the one before without moving it */
    const double *level_of_luma; /* for the whole lumas */
    const double *reference, *on, *off;
    double leaked; /* in ON thresholds */
    double *levels;
} PixelRun;

typedef struct {
    /* Sets the levels, and gives a bit for each that is a threshold or more from its reference. */
    uint64_t (*sense)(const PixelRun *run);
} LevelKernels;

DECLARE_KERNELS(LevelKernels, levels);

#endif
