#include "density.h"

#include <evloom/numbers.h>
#include <evloom/vector.h>

#include <math.h>

enum {
    TILE = 512,
    AHEAD = 12,    /* events between a prefetch and its use */
    MAX_TAUS = 20, /* the base moves before weights pass e^20 */
};

typedef float Strip __attribute__((vector_size(4 * DENSITY_STRIP)));

typedef struct {
    float weights[TILE + LANES];
    int32_t ages[TILE + LANES];
    int32_t write_at[TILE + AHEAD], read_at[TILE + AHEAD];
} Tile;

/* Scales every cell, and clears those that are too small to matter: denormals are slow. */
static void fade(DensityField *field, float factor)
{
    uint8_t *end = field->written + field->pages;
    for (uint8_t *flag = field->written; (flag = memchr(flag, 1, (size_t)(end - flag))); flag++) {
        float *page = field->cells + (flag - field->written) * DENSITY_PAGE;
        unsigned left = 0;
        for (int i = 0; i < DENSITY_PAGE; i += LANES) {
            Floats faded = load(page + i) * factor;
            left |= bits_at_least(faded, splat(1e-12F));
            store(page + i, choose(faded >= 1e-12F, faded, splat(0)));
        }
        *flag = left != 0;
    }
}

/* Moves the base to a time that is too far ahead, or so far back that the past is void. */
static void rebase(DensityField *field, int64_t time)
{
    double taus = ((double)time - (double)field->base_us) / (double)field->tau_us;
    fade(field, taus > MAX_TAUS && taus < 50 ? (float)exp(-taus) : 0);
    field->base_us = time;
    field->age_us = 0;
}

/*
 * Finds the events' ages, up to one that needs a new base. A step back of up to tau counts as no
 * time passed.
 */
INLINE size_t find_ages(DensityField *field, const int64_t *times, size_t count, int32_t *ages)
{
    const int64_t tau = field->tau_us, limit = MAX_TAUS * tau;
    const uint64_t base = (uint64_t)field->base_us;
    int64_t latest = field->age_us;
    uint64_t disorder = (uint64_t)times[0] - base - (uint64_t)latest;
    for (size_t i = 1; i < count; i++)
        disorder |= (uint64_t)times[i] - (uint64_t)times[i - 1];
    if (disorder <= UINT32_MAX && (uint64_t)times[count - 1] - base <= (uint64_t)limit) {
        for (size_t i = 0; i < count; i++)
            ages[i] = (int32_t)((uint64_t)times[i] - base);
        field->age_us = ages[count - 1];
        return count;
    }
    size_t i = 0;
    for (; i < count; i++) {
        int64_t age = (int64_t)((uint64_t)times[i] - base);
        if (age > limit || age < latest - tau)
            break;
        latest = MAX(latest, age);
        ages[i] = (int32_t)latest;
    }
    field->age_us = (int32_t)latest;
    return i;
}

INLINE void find_weights(const DensityField *field, size_t count, Tile *tile)
{
    memset(tile->ages + count, 0, sizeof(Ints));
    const float rate = 1 / (float)field->tau_us;
    for (size_t i = 0; i < count; i += LANES) {
        Ints ages;
        memcpy(&ages, tile->ages + i, sizeof ages);
        store(tile->weights + i, exponential(__builtin_convertvector(ages, Floats) * rate));
    }
}

/* A pixel's cell is size / 2 to the right and below, so that its window starts at (x, y). */
INLINE void find_cells(const DensityField *field, LoomEvents events, Tile *tile)
{
    const int32_t reach = field->size / 2;
    const int32_t strip_cells = field->strip_cells, polarity_cells = field->polarity_cells;
    for (size_t i = 0; i < events.count; i++) {
        int32_t top = events.p[i] * polarity_cells + events.y[i] * DENSITY_STRIP;
        int32_t x = events.x[i], column = x + reach;
        tile->write_at[i] = x / DENSITY_STRIP * strip_cells + top + reach * DENSITY_STRIP;
        tile->read_at[i] = column / DENSITY_STRIP * strip_cells + top + column % DENSITY_STRIP;
    }
    memset(tile->write_at + events.count, 0, AHEAD * sizeof(int32_t));
    memset(tile->read_at + events.count, 0, AHEAD * sizeof(int32_t));
}

/* For each event, sums what is around it and then adds it. */
INLINE void visit(const DensityField *field, int size, bool prefetch, LoomEvents events,
                  const Tile *tile, float *restrict sums)
{
    float *cells = field->cells, taps[DENSITY_MAX_SIZE];
    uint8_t *written = field->written;
    const ptrdiff_t strip_cells = field->strip_cells, reach = size / 2;
    memcpy(taps, field->taps, sizeof taps);
    for (size_t i = 0; i < events.count; i++) {
        if (prefetch) {
            for (ptrdiff_t row = 0; row < size; row += 2)
                __builtin_prefetch(cells + tile->read_at[i + AHEAD] + row * DENSITY_STRIP);
            __builtin_prefetch(cells + tile->write_at[i + AHEAD]);
            __builtin_prefetch(cells + tile->write_at[i + AHEAD] + strip_cells);
        }
        const float *column = cells + tile->read_at[i];
        float sum = taps[reach] * column[reach * DENSITY_STRIP];
        for (ptrdiff_t row = 0; row < reach; row++)
            sum += taps[row] *
                   (column[row * DENSITY_STRIP] + column[(size - 1 - row) * DENSITY_STRIP]);
        sums[i] = sum;

        const Strip *spread = (const Strip *)field->spread[events.x[i] % DENSITY_STRIP];
        const float weight = tile->weights[i];
        size_t at = (size_t)tile->write_at[i];
        for (int strip = 0; strip < density_strips(size); strip++, at += (size_t)strip_cells) {
            *(Strip *)(cells + at) += spread[strip] * weight;
            written[at / DENSITY_PAGE] = 1;
        }
    }
}

static void score(DensityField *field, const LoomEvents *events, float *scores)
{
    const float own = field->taps[field->size / 2] * field->taps[field->size / 2];
    const bool large = field->pages * DENSITY_PAGE * sizeof(float) > 1 << 20;
    Tile tile;
    if (!field->begun)
        field->base_us = events->t[0];
    field->begun = true;
    for (size_t first = 0, count; first < events->count; first += count) {
        count = find_ages(field, events->t + first, MIN(events->count - first, TILE), tile.ages);
        if (count == 0) {
            rebase(field, events->t[first]);
            continue;
        }
        LoomEvents some = {count, NULL, events->x + first, events->y + first, events->p + first};
        find_weights(field, count, &tile);
        find_cells(field, some, &tile);
        if (field->size != 7)
            visit(field, field->size, large, some, &tile, scores + first);
        else if (large)
            visit(field, 7, true, some, &tile, scores + first);
        else
            visit(field, 7, false, some, &tile, scores + first);
        for (size_t i = 0; i < count; i++)
            scores[first + i] = scores[first + i] / tile.weights[i] + own;
    }
}

const DensityKernels KERNELS(density) = {score};
