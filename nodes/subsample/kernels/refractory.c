#include "refractory.h"

#include <evloom/numbers.h>

enum {
    TILE = 512,
    AHEAD = 32,         /* events between a prefetch and its use */
    REACH_US = 1 << 29, /* of events from the centre; far more than a period */
    LONG_AGO_US = 2 * REACH_US,
};

static inline bool is_near(int64_t offset)
{
    return (uint64_t)(offset + REACH_US) <= 2 * REACH_US;
}

static void move_centre(Refractory *self, int64_t t)
{
    const int64_t centre = self->centre;
    uint32_t *last = self->last;
    for (size_t i = 0, count = self->pixels; i < count; i++) {
        int64_t offset = (int32_t)(last[i] - (uint32_t)centre);
        bool forgotten =
            centre == LOOM_LONG_AGO || (offset == -LONG_AGO_US) | !is_near(centre + offset - t);
        last[i] = forgotten ? (uint32_t)(t - LONG_AGO_US) : last[i];
    }
    self->centre = t;
}

static size_t count_near(const int64_t *t, size_t count, int64_t centre)
{
    uint64_t farthest = 0;
    for (size_t i = 0; i < count; i++)
        farthest |= (uint64_t)(t[i] - centre + REACH_US);
    size_t near = farthest < 2 * REACH_US ? count : 0;
    while (near < count && is_near(t[near] - centre))
        near++;
    return near;
}

static size_t mark_near(const Refractory *state, const LoomEvents *events, size_t first,
                        bool *restrict keep)
{
    const Refractory self = *state;
    const uint32_t period = (uint32_t)self.period_us, any = self.after_any ? UINT32_MAX : 0;
    uint32_t pixels[TILE + AHEAD] = {0};
    for (size_t count = TILE; count == TILE; first += count) {
        const int64_t *t = events->t + first;
        const uint16_t *x = events->x + first, *y = events->y + first;
        const size_t known = MIN(events->count - first, TILE + AHEAD);
        count = count_near(t, MIN(known, TILE), self.centre);
        for (size_t i = 0; i < known; i++)
            pixels[i] = y[i] * self.width + x[i];
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(self.last + pixels[i + AHEAD], 1);
            uint32_t *last = self.last + pixels[i], since = (uint32_t)t[i] - *last;
            /* More than the period either way, since time may step back. */
            bool rested = since + period > 2 * period;
            keep[first + i] = rested;
            *last += since & (-(uint32_t)rested | any);
        }
    }
    return first;
}

const RefractoryKernels KERNELS(refractory) = {move_centre, mark_near};
