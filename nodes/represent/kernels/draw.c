/*
 * Cells and weights are worked out with vectors, a tile of events at a time. What is left for each
 * event is one access to memory, which is asked for well ahead.
 */
#include "draw.h"

#include <evloom/numbers.h>
#include <evloom/vector.h>

#include <math.h>

enum {
    TILE = 1024,
    AHEAD = 32,             /* events between a prefetch and its use */
    CACHED_CELLS = 1 << 17, /* so few are in the cache without being asked for */
};

typedef float FloatPair __attribute__((vector_size(8), aligned(4), may_alias));
typedef int32_t Whole __attribute__((may_alias));

/* The span from the first event to the last, cut into equal steps. */
typedef struct {
    int64_t first;
    double span, steps;
} Steps;

/* Finds the first cell of each event's polarity, for a tile and what is ahead of it. */
INLINE size_t locate(LoomTensorLayout layout, uint32_t polarity_cells, const LoomEvents *events,
                     size_t first, uint32_t cells[restrict TILE + AHEAD])
{
    const uint16_t *x = events->x + first, *y = events->y + first;
    const uint8_t *p = events->p + first;
    const size_t known = MIN(events->count - first, TILE + AHEAD), count = MIN(known, TILE);
    for (size_t i = 0; i < known; i++)
        cells[i] = (y[i] * layout.width + x[i]) * layout.channels + p[i] * polarity_cells;
    for (size_t i = known; i < count + AHEAD; i++)
        cells[i] = 0;
    return count;
}

INLINE Steps steps_of(const LoomEvents *events, uint32_t steps)
{
    int64_t first = events->t[0];
    return (Steps){first, (double)MAX(events->t[events->count - 1] - first, 1), steps};
}

/* Moves each cell on by its event's step. `lates` is how far into it, in units of 1 / span. */
INLINE void find_steps(Steps steps, const int64_t *times, size_t count, uint32_t *restrict cells,
                       double *restrict lates)
{
    const double inverse = 1 / steps.span;
    const int32_t last = (int32_t)steps.steps - 1;
    for (size_t i = 0; i < count; i++) {
        double scaled = (double)(times[i] - steps.first) * steps.steps;
        int32_t step = (int32_t)((scaled + 0.5) * inverse);
        step = MIN(step, last);
        cells[i] += (uint32_t)step;
        lates[i] = scaled - step * steps.span;
    }
}

static void fade(LoomTensorLayout layout, const float *from, float factor, float *to)
{
    for (size_t i = 0; i < layout.cells; i += LANES) {
        int some = (int)(layout.cells - i);
        Floats faded = load_some(from + i, some) * factor;
        store_some(to + i, choose(faded >= 1e-20F, faded, splat(0)), some);
    }
}

static void stamp(LoomTensorLayout layout, const LoomEvents *events, int64_t now, float rate,
                  float *surface)
{
    uint32_t cells[TILE + AHEAD];
    float values[TILE];
    for (size_t first = 0; first < events->count; first += TILE) {
        const size_t count = locate(layout, 1, events, first, cells);
        const int64_t *times = events->t + first;
        for (size_t i = 0; i < count; i++)
            values[i] = (float)(times[i] - now) * rate;
        for (size_t i = 0; i < count; i += LANES)
            store(values + i, exponential(load_some(values + i, (int)(count - i))));
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(surface + cells[i + AHEAD], 1);
            surface[cells[i]] = values[i];
        }
    }
}

static void count_signed(LoomTensorLayout layout, const LoomEvents *events, float *image)
{
    uint32_t cells[TILE + AHEAD];
    float signs[TILE];
    for (size_t first = 0; first < events->count; first += TILE) {
        const size_t count = locate(layout, 0, events, first, cells);
        for (size_t i = 0; i < count; i++)
            signs[i] = (float)(2 * events->p[first + i] - 1);
        for (size_t i = 0; i < count; i++)
            image[cells[i]] += signs[i];
    }
}

static void count_events(LoomTensorLayout layout, const LoomEvents *events, float *image)
{
    uint32_t cells[TILE + AHEAD];
    for (size_t first = 0; first < events->count; first += TILE) {
        const size_t count = locate(layout, 1, events, first, cells);
        UNROLLED_BY(8)
        for (size_t i = 0; i < count; i++) {
            if (layout.cells > CACHED_CELLS)
                __builtin_prefetch(image + cells[i + AHEAD], 1);
            image[cells[i]]++;
        }
    }
}

static void voxels(LoomTensorLayout layout, const LoomEvents *events, float *grid)
{
    const uint32_t bins = layout.channels / 2;
    const Steps steps = steps_of(events, bins - 1);
    uint32_t cells[TILE + AHEAD];
    double lates[TILE];
    float shares[TILE][2];
    for (size_t first = 0; first < events->count; first += TILE) {
        const size_t count = locate(layout, bins, events, first, cells);
        find_steps(steps, events->t + first, count, cells, lates);
        for (size_t i = 0; i < count; i++) {
            shares[i][1] = (float)lates[i] / (float)steps.span;
            shares[i][0] = 1 - shares[i][1];
        }
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(grid + cells[i + AHEAD], 1);
            *(FloatPair *)(grid + cells[i]) += *(const FloatPair *)shares[i];
        }
    }
}

/*
 * A volume while it is summed. Its cells hold whole numbers, so that events that cancel leave an
 * exact zero, and these lie in the tensor itself, so that little memory is in play.
 */
typedef struct {
    Volume volume;
    Whole *cells;
    size_t cell_count, blocks;
    bool spilled;
} Sums;

INLINE void add_whole(Sums *sums, size_t cell, int64_t share)
{
    int64_t sum = sums->cells[cell] + share;
    if (__builtin_expect(sum != (int32_t)sum, false)) {
        sums->volume.spills[cell] += (double)sum;
        sums->spilled = true;
        sum = 0;
    }
    sums->cells[cell] = (int32_t)sum;
    sums->volume.touched[cell / VOLUME_BLOCK] = 1;
}

/* Adds +-span for each event, whole or in two parts. Returns the span. */
INLINE double add_signs(LoomTensorLayout layout, const LoomEvents *events, Sums *sums)
{
    const bool shared = sums->volume.bilinear && layout.channels > 1;
    const Steps steps = steps_of(events, layout.channels - shared);
    uint32_t cells[TILE + AHEAD];
    double lates[TILE];
    int64_t early_shares[TILE], late_shares[TILE];
    for (size_t first = 0; first < events->count; first += TILE) {
        const size_t count = locate(layout, 0, events, first, cells);
        const uint8_t *p = events->p + first;
        find_steps(steps, events->t + first, count, cells, lates);
        for (size_t i = 0; i < count; i++) {
            double sign = 2 * p[i] - 1, late = lates[i] * shared;
            early_shares[i] = (int64_t)(sign * (steps.span - late));
            late_shares[i] = (int64_t)(sign * late);
        }
        for (size_t i = 0; i < count; i++) {
            const size_t cell = cells[i];
            __builtin_prefetch(sums->cells + cells[i + AHEAD], 1);
            add_whole(sums, cell, early_shares[i]);
            add_whole(sums, cell + shared, late_shares[i]);
        }
    }
    return steps.span;
}

/* The sums of a listed block, with zeros past the last cell. Returns its first cell. */
INLINE size_t read_block(const Sums *sums, size_t block, double values[restrict VOLUME_BLOCK])
{
    const size_t first = (size_t)sums->volume.list[block] * VOLUME_BLOCK;
    int32_t cells[VOLUME_BLOCK] = {0};
    if (first + VOLUME_BLOCK <= sums->cell_count)
        memcpy(cells, sums->cells + first, sizeof cells);
    else
        memcpy(cells, sums->cells + first, (sums->cell_count - first) * sizeof *cells);
    for (int i = 0; i < VOLUME_BLOCK; i++)
        values[i] = cells[i];
    for (int i = 0; sums->spilled && i < VOLUME_BLOCK; i++)
        values[i] += sums->volume.spills[first + (size_t)i];
    return first;
}

/* Leaves both as they are if the cells that are not zero are all alike. */
INLINE void find_spread(const Sums *all, double *mean, double *deviation)
{
    typedef double Doubles __attribute__((vector_size(4 * LANES), may_alias));
    typedef int64_t Longs __attribute__((vector_size(4 * LANES)));
    enum {
        WIDE = LANES / 2
    };
    /* Sums are taken about one of the values, so that equal values give exactly no spread. */
    double origin = 0;
    Doubles sums = {0}, squares = {0};
    Longs counts = {0};
    for (size_t block = 0; block < all->blocks; block++) {
        _Alignas(Doubles) double cells[VOLUME_BLOCK];
        read_block(all, block, cells);
        for (int i = 0; origin == 0 && i < VOLUME_BLOCK; i++)
            origin = cells[i];
        const Doubles *values = (const Doubles *)cells;
        for (int i = 0; i < VOLUME_BLOCK / WIDE; i++) {
            Longs active = values[i] != 0;
            Doubles offset = (Doubles)((Longs)(values[i] - origin) & active);
            counts -= active;
            sums += offset;
            squares += offset * offset;
        }
    }
    double count = 0, sum = 0, square = 0;
    for (int lane = 0; lane < WIDE; lane++) {
        count += (double)counts[lane];
        sum += sums[lane];
        square += squares[lane];
    }
    if (square > 0) {
        *mean = origin + sum / count;
        *deviation = sqrt((square - sum * sum / count) / count);
    }
}

static void draw_volume(LoomTensorLayout layout, const LoomEvents *events, const Volume *parts,
                        float *tensor)
{
    const Volume volume = *parts;
    Sums sums = {.volume = volume, .cells = (Whole *)tensor, .cell_count = layout.cells};
    double mean = 0, deviation = add_signs(layout, events, &sums);
    const uint32_t all_blocks = DIVIDE_UP(layout.cells, VOLUME_BLOCK);
    for (uint32_t block = 0; block < all_blocks; block++) {
        volume.list[sums.blocks] = block;
        sums.blocks += volume.touched[block];
    }
    memset(volume.touched, 0, all_blocks);
    if (volume.standardise)
        find_spread(&sums, &mean, &deviation);
    const double scale = 1 / deviation;
    for (size_t block = 0; block < sums.blocks; block++) {
        double cells[VOLUME_BLOCK];
        const size_t first = read_block(&sums, block, cells);
        float values[VOLUME_BLOCK], plain[VOLUME_BLOCK];
        for (int i = 0; i < VOLUME_BLOCK; i++) {
            values[i] = (float)((cells[i] - mean) * scale);
            plain[i] = (float)cells[i];
        }
        for (int i = 0; i < VOLUME_BLOCK; i += LANES) {
            int some = (int)(layout.cells - first) - i;
            store_some(tensor + first + i, choose(load(plain + i) != 0, load(values + i), splat(0)),
                       MAX(some, 0));
        }
        if (sums.spilled)
            memset(volume.spills + first, 0, sizeof cells);
    }
}

const DrawKernels KERNELS(draw) = {fade, stamp, count_events, count_signed, voxels, draw_volume};
