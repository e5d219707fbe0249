/* Exponential decay, for the time surface. */
#ifndef REPRESENT_KERNELS_DECAY_H
#define REPRESENT_KERNELS_DECAY_H

#include <evloom/node.h>

#include "base/isa.h"

enum {
    DECAY_TILE = 512
};

typedef struct {
    /* to = from * factor, but zero where that is next to nothing. */
    void (*fade)(const float *from, size_t count, float factor, float *to);
    /* exp((time - now) * rate), for at most DECAY_TILE times. */
    void (*since)(const int64_t *times, size_t count, int64_t now, float rate,
                  float values[DECAY_TILE]);
} DecayKernels;

DECLARE_KERNELS(DecayKernels, decay);

#endif
