#include <string.h>

#include "../../nodes/represent/histogram.h"
#include "base/numbers.h"
#include "support/floats.h"
#include "support/suite.h"

static size_t bytes_of(HistogramShape shape)
{
    return (size_t)shape.width * (size_t)shape.height * (size_t)shape.bins * 2;
}

static void count_plainly(HistogramShape shape, const LoomEvents *events, uint8_t *counts)
{
    for (size_t i = 0; i < events->count; i++) {
        __int128 span = (__int128)events->t[events->count - 1] - events->t[0];
        __int128 bin = ((__int128)events->t[i] - events->t[0]) * shape.bins / MAX(span, 1);
        int x = events->x[i], y = events->y[i];
        if (shape.halving == HALVING_ODD && (x % 2 == 0 || y % 2 == 0))
            continue;
        int pixel =
            shape.halving == HALVING_NONE ? y * shape.width + x : y / 2 * shape.width + x / 2;
        uint8_t *count =
            &counts[(pixel * shape.bins + MIN(bin, shape.bins - 1)) * 2 + events->p[i]];
        *count = MIN(*count + 1, 10);
    }
}

static LoomEvents random_events(Arena *arena, uint64_t *seed, size_t count, LoomSensor sensor,
                                int64_t pace)
{
    LoomError error;
    LoomEvents events = {count, arena_alloc(arena, 8 * count, &error),
                         arena_alloc(arena, 2 * count, &error),
                         arena_alloc(arena, 2 * count, &error), arena_alloc(arena, count, &error)};
    MUST(events.t && events.x && events.y && events.p);
    for (size_t i = 0; i < count; i++) {
        events.t[i] = i ? events.t[i - 1] + pace * random_between(seed, 0, 2) : INT64_MIN / 2;
        /* One pixel gets enough to wrap a byte. */
        bool hot = random_between(seed, 0, 1);
        events.x[i] = (uint16_t)(hot ? 1 : random_between(seed, 0, sensor.width - 1));
        events.y[i] = (uint16_t)(hot ? 1 : random_between(seed, 0, sensor.height - 1));
        events.p[i] = (uint8_t)random_between(seed, 0, 1);
    }
    return events;
}

TEST(counts_match_a_plain_loop)
{
    static const size_t sizes[] = {0, 1, 2, 11, 300, 5000, 40000};
    static const int64_t paces[] = {0, 1, 1, 977, INT64_C(1) << 47};
    for (uint64_t trial = 0; trial < 210; trial++) {
        LoomError error;
        Arena arena = {0};
        uint64_t seed = trial;
        HistogramShape shape = {.halving = (Halving)(trial % 3)};
        shape.width = random_between(&seed, 2, 200);
        shape.height = random_between(&seed, 2, 130);
        shape.bins = trial % 2 ? 10 : random_between(&seed, 1, HISTOGRAM_MAX_BINS);
        int factor = shape.halving == HALVING_NONE ? 1 : 2;
        LoomEvents events = random_events(&arena, &seed, sizes[trial % COUNT_OF(sizes)],
                                          (LoomSensor){shape.width * factor, shape.height * factor},
                                          paces[trial % COUNT_OF(paces)]);
        uint8_t *counts = arena_alloc(&arena, bytes_of(shape), &error);
        uint8_t *expected = arena_alloc(&arena, bytes_of(shape), &error);
        MUST(counts && expected);
        histogram_count(shape, &events, memset(counts, 0xFF, bytes_of(shape)));
        count_plainly(shape, &events, expected);
        CU_ASSERT(memcmp(counts, expected, bytes_of(shape)) == 0);
        arena_free(&arena);
    }
}
