#include "data/time_sort.h"

#include <string.h>

#include "base/numbers.h"
#include "data/message.h"

enum {
    MOST_DIGIT_BITS = 22,
};

/* One pass of a radix sort. `places` has room for a count of each digit. */
static void distribute(LoomEvents from, int64_t low, int shift, int bits, uint32_t *places,
                       LoomEvents to)
{
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    memset(places, 0, (mask + 1) * sizeof *places);
    for (size_t i = 0; i < from.count; i++)
        places[(uint64_t)(from.t[i] - low) >> shift & mask]++;
    for (uint32_t digit = 0, place = 0; digit <= mask; digit++) {
        uint32_t count = places[digit];
        places[digit] = place;
        place += count;
    }
    for (size_t i = 0; i < from.count; i++) {
        int64_t t = from.t[i];
        uint32_t place = places[(uint64_t)(t - low) >> shift & mask]++;
        to.t[place] = t;
        to.x[place] = from.x[i];
        to.y[place] = from.y[i];
        to.p[place] = from.p[i];
    }
}

static int bits_of(uint64_t value)
{
    return 64 - __builtin_clzll(value | 1);
}

bool events_sort(const LoomEvents *from, int64_t low, int64_t high, const LoomEvents *to,
                 Workspace *workspace, LoomError *error)
{
    /* Events that are nearly in order touch few digits at a time, so that wide ones stay in cache.
     */
    int span_bits = bits_of((uint64_t)(high - low));
    int passes = DIVIDE_UP(span_bits, MIN(MAX(bits_of(from->count) + 2, 8), MOST_DIGIT_BITS));
    int bits = DIVIDE_UP(span_bits, passes);
    LoomMessage spare = {.header.count = (int64_t)from->count, .bytes = events_bytes(from->count)};
    spare.data = workspace_reserve(workspace, spare.bytes + (sizeof(uint32_t) << bits), error);
    if (!spare.data)
        return false;
    uint32_t *places = (uint32_t *)((char *)spare.data + spare.bytes);
    LoomEvents source = *from;
    for (int pass = 0; pass < passes; pass++) {
        LoomEvents target = (passes - pass) % 2 ? *to : loom_events(&spare);
        distribute(source, low, pass * bits, bits, places, target);
        source = events_part(target, 0, from->count);
    }
    return true;
}

/* Copies the next event of one of the two runs, and moves on in it. No branch says which. */
static inline void take(const LoomEvents runs[2], bool second, size_t *at_first, size_t *at_second,
                        size_t step, const LoomEvents *to, size_t place)
{
    const LoomEvents *run = &runs[second];
    const size_t mask = -(size_t)second, at = (*at_first & ~mask) | (*at_second & mask);
    to->t[place] = run->t[at];
    to->x[place] = run->x[at];
    to->y[place] = run->y[at];
    to->p[place] = run->p[at];
    *at_first += step & ~mask;
    *at_second += step & mask;
}

/* Each choice waits for the one before, so it works from both ends at once. */
void events_merge(const LoomEvents runs[2], LoomEvents to)
{
    const int64_t *first = runs[0].t, *second = runs[1].t;
    size_t a = 0, b = 0, last_a = runs[0].count - 1, last_b = runs[1].count - 1;
    for (size_t steps; (steps = MIN(last_a + 1 - a, last_b + 1 - b) / 2);)
        while (steps--) {
            take(runs, second[b] < first[a], &a, &b, 1, &to, a + b);
            take(runs, second[last_b] >= first[last_a], &last_a, &last_b, SIZE_MAX, &to,
                 last_a + last_b + 1);
        }
    while (a != last_a + 1 || b != last_b + 1)
        take(runs, a == last_a + 1 || (b != last_b + 1 && second[b] < first[a]), &a, &b, 1, &to,
             a + b);
}
