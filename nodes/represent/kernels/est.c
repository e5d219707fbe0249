/*
 * Events come in order of time, and so in runs that share a stretch. A run keeps its lines, or its
 * sums, in registers, with a bin in each lane.
 */
#include "est.h"

#include <evloom/numbers.h>
#include <evloom/vector.h>

enum {
    TILE = 1024,
    AHEAD = 24, /* events between a prefetch and its use */
};

typedef struct {
    float shares[TILE];           /* s */
    uint32_t cells[TILE + AHEAD]; /* the first bin's */
    size_t count, next;           /* events in the tile, and the first that no run has taken */
    size_t done;                  /* events in earlier tiles */
    size_t stretch;
} Walk;

INLINE void fill_tile(const Est *est, const LoomEvents *events, int64_t origin, Walk *walk)
{
    const size_t first = walk->done += walk->count;
    const size_t known = MIN(events->count - first, TILE + AHEAD), count = MIN(known, TILE);
    const double scale = 1 / (double)MAX(events->t[events->count - 1] - origin, 1);
    const uint32_t width = (uint32_t)est->width, bins = (uint32_t)est->bins;
    const uint16_t *x = events->x + first, *y = events->y + first;
    const uint8_t *p = events->p + first;
    const int64_t *t = events->t + first;
    for (size_t i = 0; i < count; i++)
        walk->shares[i] = (float)((double)MAX(t[i] - origin, 0) * scale);
    for (size_t i = 0; i < known; i++)
        walk->cells[i] = ((y[i] * width + x[i]) * 2 + p[i]) * bins;
    for (size_t i = known; i < count + AHEAD; i++)
        walk->cells[i] = 0;
    walk->count = count;
    walk->next = 0;
}

/* Finds the tile's events from `*first` to walk->next, all in walk->stretch. False at the end. */
INLINE bool next_run(const Est *est, const LoomEvents *events, int64_t origin, Walk *walk,
                     size_t *first)
{
    if (walk->next == walk->count)
        fill_tile(est, events, origin, walk);
    if (!walk->count)
        return false;
    size_t at = *first = walk->next;
    while (est->ends[walk->stretch] <= walk->shares[at])
        walk->stretch++;
    const float end = est->ends[walk->stretch];
    while (at + LANES < walk->count && walk->shares[at + LANES] < end)
        at += LANES;
    while (at < walk->count && walk->shares[at] < end)
        at++;
    walk->next = at;
    return true;
}

static void forward(const Est *est, const LoomEvents *events, int64_t origin, float *grid)
{
    const int bins = est->bins;
    Walk walk;
    walk.count = walk.next = walk.done = walk.stretch = 0;
    for (size_t first; next_run(est, events, origin, &walk, &first);)
        for (int bin = 0; bin < bins; bin += LANES) {
            const EstStretch *stretch = &est->stretches[walk.stretch];
            const Floats slopes = load(stretch->slopes + bin);
            const Floats offsets = load(stretch->offsets + bin);
            for (size_t i = first, end = walk.next; i < end; i++) {
                const float s = walk.shares[i];
                prefetch(grid + bin, walk.cells[i + AHEAD]);
                add_to(grid + bin + walk.cells[i], (slopes * s + offsets) * s, bins - bin);
            }
        }
}

static void backward(Est *est, const LoomEvents *events, int64_t origin, const float *gradient)
{
    const int bins = est->bins;
    Walk walk;
    walk.count = walk.next = walk.done = walk.stretch = 0;
    for (size_t first; next_run(est, events, origin, &walk, &first);)
        for (int bin = 0; bin < bins; bin += LANES) {
            Floats sums = {0}, moments = {0};
            for (size_t i = first; i < walk.next; i++) {
                const float s = walk.shares[i];
                prefetch(gradient + bin, walk.cells[i + AHEAD]);
                const Floats terms = load_some(gradient + bin + walk.cells[i], bins - bin) * s;
                sums += terms;
                moments += terms * s;
            }
            EstStretch *stretch = &est->stretches[walk.stretch];
            for (int lane = 0; lane < LANES; lane++) {
                stretch->sums[bin + lane] += sums[lane];
                stretch->moments[bin + lane] += moments[lane];
            }
        }
}

const EstKernels KERNELS(est) = {forward, backward};
