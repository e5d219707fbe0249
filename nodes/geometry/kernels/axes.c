#include "axes.h"

/* The ratio has 32 bits after the point, in two halves. That is exact for any two sides. */
static void scale(const uint16_t *from, size_t count, int numerator, int denominator, uint16_t *to)
{
    const uint32_t ratio = (uint32_t)(((uint64_t)numerator << 32) / (uint64_t)denominator + 1);
    const uint32_t high = ratio >> 16, low = ratio & UINT16_MAX;
    for (size_t i = 0; i < count; i++)
        to[i] = (uint16_t)((from[i] * high + (from[i] * low >> 16)) >> 16);
}

static void shift(const uint16_t *from, size_t count, bool mirrored, int offset, uint16_t *to)
{
    const uint16_t sign = mirrored ? UINT16_MAX : 0, addend = (uint16_t)(offset + mirrored);
    for (size_t i = 0; i < count; i++)
        to[i] = (uint16_t)((from[i] ^ sign) + addend);
}

static void invert(const uint8_t *polarities, size_t count, uint8_t *to)
{
    for (size_t i = 0; i < count; i++)
        to[i] = polarities[i] ^ 1;
}

static void inside(const LoomEvents *events, LoomSensor grid, bool *restrict keep)
{
    const uint16_t *x = events->x, *y = events->y;
    const uint16_t width = (uint16_t)grid.width, height = (uint16_t)grid.height;
    for (size_t i = 0, count = events->count; i < count; i++)
        keep[i] = (x[i] < width) & (y[i] < height);
}

static void double_size(const LoomEvents *events, const LoomEvents *doubled)
{
    const LoomEvents from = *events, to = *doubled;
    for (size_t i = 0; i < 4 * from.count; i++) {
        to.t[i] = from.t[i / 4];
        to.x[i] = (uint16_t)(2 * from.x[i / 4] + (int)(i & 1));
        to.y[i] = (uint16_t)(2 * from.y[i / 4] + (int)(i >> 1 & 1));
        to.p[i] = from.p[i / 4];
    }
}

static void reverse(const LoomEvents *events, int64_t origin, bool invert,
                    const LoomEvents *reversed)
{
    const LoomEvents from = *events, to = *reversed;
    const size_t last = from.count - 1;
    for (size_t i = 0; i < from.count; i++)
        to.t[i] = origin - from.t[last - i];
    for (size_t i = 0; i < from.count; i++)
        to.x[i] = from.x[last - i];
    for (size_t i = 0; i < from.count; i++)
        to.y[i] = from.y[last - i];
    for (size_t i = 0; i < from.count; i++)
        to.p[i] = from.p[last - i] ^ invert;
}

const AxisKernels KERNELS(axes) = {scale, shift, invert, inside, double_size, reverse};
