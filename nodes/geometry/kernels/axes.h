/* Arithmetic on a column of coordinates. One that would be negative wraps, and so lies outside. */
#ifndef GEOMETRY_KERNELS_AXES_H
#define GEOMETRY_KERNELS_AXES_H

#include <evloom/node.h>

#include "base/isa.h"

/* The first three can work in place. */
typedef struct {
    /* from * numerator / denominator, rounded down. The numerator is the smaller. */
    void (*scale)(const uint16_t *from, size_t count, int numerator, int denominator, uint16_t *to);
    /* offset + from, or offset - from if mirrored. */
    void (*shift)(const uint16_t *from, size_t count, bool mirrored, int offset, uint16_t *to);
    void (*invert)(const uint8_t *polarities, size_t count, uint8_t *to);
    void (*inside)(const LoomEvents *events, LoomSensor grid, bool *keep);
    /* Each event becomes four, on the pixels that its own covers in a grid of twice the size. */
    void (*double_size)(const LoomEvents *from, const LoomEvents *to);
    /* The last event comes first, and each time becomes `origin` less itself. */
    void (*reverse)(const LoomEvents *from, int64_t origin, bool invert, const LoomEvents *to);
} AxisKernels;

DECLARE_KERNELS(AxisKernels, axes);

#endif
