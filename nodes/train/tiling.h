/* Covers a frame with crops that overlap by half, for a network that was started on crops. */
#ifndef TRAIN_TILING_H
#define TRAIN_TILING_H

#include "base/numbers.h"

enum {
    TILE_UNIT = 32 /* detectors' strides divide it */
};

/* Along one axis. A crop is the whole side, or a multiple of TILE_UNIT. */
typedef struct {
    int side, crop, step, count;
} Tiling;

static inline Tiling tiling_of(int side, int crop)
{
    int step = ROUND_UP(crop / 2 + (crop < 2), TILE_UNIT);
    return (Tiling){side, crop, step, DIVIDE_UP(side - crop, step) + 1};
}

/* The last tile ends where the padded frame does. */
static inline int tile_start(Tiling tiling, int tile)
{
    return MIN(tile * tiling.step, ROUND_UP(tiling.side, TILE_UNIT) - tiling.crop);
}

/* The tile that has a pixel nearest its centre. */
static inline int tile_at(Tiling tiling, int pixel)
{
    int tile = MAX(pixel - (tiling.crop - tiling.step) / 2, 0) / tiling.step;
    return MIN(tile, tiling.count - 1);
}

#endif
