#include "gates.h"

/* A number below 2^16 is a multiple of d just if, times ceil(2^32 / d), it wraps to less than that.
 */
static void lattice(const LoomEvents *events, Lattice lattice, bool *restrict marks)
{
    const uint32_t across = UINT32_MAX / lattice.rx, down = UINT32_MAX / lattice.ry;
    const uint32_t dx = lattice.rx - lattice.ox, dy = lattice.ry - lattice.oy;
    const uint16_t *x = events->x, *y = events->y;
    for (size_t i = 0, count = events->count; i < count; i++)
        marks[i] = ((x[i] + dx) * (across + 1) <= across) & ((y[i] + dy) * (down + 1) <= down);
}

static void region(const LoomEvents *events, Region region, bool *restrict marks)
{
    const uint16_t *x = events->x, *y = events->y;
    for (size_t i = 0, count = events->count; i < count; i++)
        marks[i] = ((uint16_t)(x[i] - region.x) < region.width) &
                   ((uint16_t)(y[i] - region.y) < region.height);
}

static void polarity(const LoomEvents *events, uint8_t polarity, bool *restrict marks)
{
    const uint8_t *p = events->p;
    for (size_t i = 0, count = events->count; i < count; i++)
        marks[i] = p[i] == polarity;
}

static size_t span(const int64_t *times, size_t count, int64_t start, uint64_t length,
                   bool *restrict marks)
{
    size_t marked = 0;
    for (size_t i = 0; i < count; i++) {
        marks[i] = (uint64_t)times[i] - (uint64_t)start < length;
        marked += marks[i];
    }
    return marked;
}

static size_t leading(const int64_t *times, size_t count, int64_t start, uint64_t length)
{
    enum {
        GROUP = 64
    };
    size_t done = 0;
    for (; done + GROUP <= count; done += GROUP) {
        uint64_t signs = 0; /* the length is below 2^63 */
        for (size_t i = 0; i < GROUP; i++) {
            uint64_t offset = (uint64_t)times[done + i] - (uint64_t)start;
            signs |= offset | (length - 1 - offset);
        }
        if (signs >> 63)
            break;
    }
    while (done < count && (uint64_t)times[done] - (uint64_t)start < length)
        done++;
    return done;
}

static void regrid(uint16_t *coordinates, size_t count, uint32_t divisor, uint32_t factor,
                   uint32_t shift)
{
    const float inverse = 1 / (float)divisor;
    for (size_t i = 0; i < count; i++) {
        uint32_t cell = (uint32_t)(int32_t)(((float)coordinates[i] + 0.5F) * inverse);
        coordinates[i] = (uint16_t)(cell * factor - shift);
    }
}

const GateKernels KERNELS(gates) = {lattice, region, polarity, span, leading, regrid};
