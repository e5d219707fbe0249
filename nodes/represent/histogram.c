#include "histogram.h"

#include <evloom/numbers.h>

#include <string.h>

enum {
    BATCH = 256,
    /* How many events ahead a cell is fetched: the counts of a large sensor outgrow the caches. */
    AHEAD = 32,
};

/* The first event at least `elapsed` after the first of all. */
static size_t first_after(const LoomEvents *events, size_t low, uint64_t elapsed)
{
    size_t high = events->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uint64_t)events->t[middle] - (uint64_t)events->t[0] < elapsed)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Lists where each event is counted, from its bin's first cell on. Returns how many count. */
static inline size_t locate(HistogramShape shape, const uint16_t *x, const uint16_t *y,
                            const uint8_t *p, size_t count, uint32_t *restrict cells)
{
    uint32_t cell = (uint32_t)shape.bins * 2, row = cell * (uint32_t)shape.width;
    int shift = shape.halving != HALVING_NONE;
    for (size_t i = 0; i < count; i++)
        cells[i] = (uint32_t)(y[i] >> shift) * row + (uint32_t)(x[i] >> shift) * cell + (p[i] & 1);
    if (shape.halving != HALVING_ODD)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        cells[kept] = cells[i];
        kept += x[i] & y[i] & 1;
    }
    return kept;
}

static void count_bin(HistogramShape shape, const LoomEvents *events, size_t first, size_t end,
                      uint8_t *counts)
{
    uint32_t cells[BATCH + AHEAD] = {0};
    for (size_t at = first; at < end; at += BATCH) {
        const uint16_t *x = events->x + at, *y = events->y + at;
        /* A constant length lets the compiler use vectors. */
        size_t count = end - at >= BATCH ? locate(shape, x, y, events->p + at, BATCH, cells)
                                         : locate(shape, x, y, events->p + at, end - at, cells);
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(counts + cells[i + AHEAD], 1);
            counts[cells[i]] += counts[cells[i]] < HISTOGRAM_CAP;
        }
    }
}

void histogram_count(HistogramShape shape, const LoomEvents *events, uint8_t *counts)
{
    memset(counts, 0, (size_t)shape.height * (size_t)shape.width * (size_t)shape.bins * 2);
    if (events->count == 0)
        return;
    uint64_t bins = (uint64_t)shape.bins;
    uint64_t span = MAX((uint64_t)events->t[events->count - 1] - (uint64_t)events->t[0], 1);
    size_t first = 0;
    for (uint64_t next = 1; next <= bins; next++, counts += 2) {
        /* next * span / bins, rounded up, without overflow */
        uint64_t edge = span / bins * next + DIVIDE_UP(span % bins * next, bins);
        size_t end = next == bins ? events->count : first_after(events, first, edge);
        count_bin(shape, events, first, end, counts);
        first = end;
    }
}
