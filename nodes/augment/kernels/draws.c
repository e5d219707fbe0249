#include "draws.h"

static void by_event(uint64_t key, uint64_t first, size_t count, uint64_t threshold,
                     bool *restrict marks)
{
    for (size_t i = 0; i < count; i++)
        marks[i] = loom_random(key, first + i) >> 32 >= threshold;
}

static void by_pixel(uint64_t key, const LoomEvents *events, uint64_t threshold,
                     bool *restrict marks)
{
    const uint16_t *x = events->x, *y = events->y;
    for (size_t i = 0, count = events->count; i < count; i++)
        marks[i] = loom_random(key, (uint32_t)y[i] * LOOM_MAX_SIDE + x[i]) >> 32 >= threshold;
}

const DrawKernels KERNELS(draws) = {by_event, by_pixel};
