#include "rescaling.h"

#include <string.h>

/* Exact for every coordinate and divisor that there can be. */
static void divide(const uint16_t *from, size_t count, int divisor, uint16_t *restrict to)
{
    const uint32_t shift = 19, inverse = (1U << shift) / (uint32_t)divisor + 1;
    for (size_t i = 0; i < count; i++)
        to[i] = (uint16_t)(from[i] * inverse >> shift);
}

static void rescale(SensorScale scale, const LoomEvents *from, const LoomEvents *to)
{
    if (scale.factor == 1) {
        memcpy(to->t, from->t, from->count * sizeof *to->t);
        memcpy(to->p, from->p, from->count);
        divide(from->x, from->count, scale.divisor, to->x);
        divide(from->y, from->count, scale.divisor, to->y);
        return;
    }
    for (size_t i = 0, at = 0; i < from->count; i++)
        for (int down = 0; down < scale.factor; down++)
            for (int across = 0; across < scale.factor; across++, at++) {
                to->t[at] = from->t[i];
                to->x[at] = (uint16_t)(from->x[i] * scale.factor + across);
                to->y[at] = (uint16_t)(from->y[i] * scale.factor + down);
                to->p[at] = from->p[i];
            }
}

const RescalingKernels KERNELS(rescaling) = {.rescale = rescale};
