/* Tests that look at each event alone. Each writes a mark for every event. */
#ifndef SUBSAMPLE_KERNELS_GATES_H
#define SUBSAMPLE_KERNELS_GATES_H

#include <evloom/kernels.h>
#include <evloom/node.h>

/* One column in rx and one row in ry, from the pixel (ox, oy). */
typedef struct {
    uint32_t rx, ry, ox, oy;
} Lattice;

typedef struct {
    uint16_t x, y, width, height;
} Region;

typedef struct {
    void (*lattice)(const LoomEvents *events, Lattice lattice, bool *marks);
    void (*region)(const LoomEvents *events, Region region, bool *marks);
    void (*polarity)(const LoomEvents *events, uint8_t polarity, bool *marks);
    /* Marks times of [start, start + length), and counts them. */
    size_t (*span)(const int64_t *times, size_t count, int64_t start, uint64_t length, bool *marks);
    /* How many of the first times lie in [start, start + length). */
    size_t (*leading)(const int64_t *times, size_t count, int64_t start, uint64_t length);
    /* Sets each coordinate to coordinate / divisor * factor - shift. */
    void (*regrid)(uint16_t *coordinates, size_t count, uint32_t divisor, uint32_t factor,
                   uint32_t shift);
} GateKernels;

DECLARE_KERNELS(GateKernels, gates);

#endif
