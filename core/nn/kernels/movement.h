/* Copies of values from one layout to another. Both may read 64 bytes past their source. */
#ifndef NN_KERNELS_MOVEMENT_H
#define NN_KERNELS_MOVEMENT_H

#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"

/* to[y][x][c] = from[rows[y] + columns[x] + channels[c]], or 0 where one of them is -1. */
typedef struct {
    const int32_t *rows, *columns, *channels;
    int height, width, depth;
} Gathering;

typedef struct {
    void (*gather)(const Gathering *gathering, const float *from, float *to);
    /* Spreads `runs` runs of `count`, which lie without gaps, `pitch` apart. */
    void (*spread)(size_t runs, size_t count, const float *from, float *to, size_t pitch);
} MovementKernels;

DECLARE_KERNELS(MovementKernels, movement);

#endif
