/* Decision and compaction, against plain loops. */
#include <math.h>
#include <string.h>

#include "subsample/kernels/select.h"
#include "support/floats.h"
#include "support/suite.h"

enum {
    MOST = 700,
    SLACK = 64,
};

typedef struct {
    int64_t t[MOST + SLACK];
    uint16_t x[MOST + SLACK], y[MOST + SLACK];
    uint8_t p[MOST + SLACK];
} Columns;

static LoomEvents events_in(Columns *columns, size_t count)
{
    return (LoomEvents){count, columns->t, columns->x, columns->y, columns->p};
}

TEST(compaction_copies_the_marked_events_and_no_more)
{
    const SelectKernels *kernels = PICK_KERNELS(select);
    uint64_t seed = 1;
    for (int trial = 0; trial < 400; trial++) {
        Columns all, found = {0}, expected = {0};
        uint8_t marks[MOST + SLACK];
        memset(marks, 1, sizeof marks);
        size_t count = (size_t)random_between(&seed, 0, MOST), kept = 0;
        int percent = (int[]){0, 2, 50, 98, 100}[trial % 5];
        for (size_t i = 0; i < count; i++) {
            all.t[i] = (int64_t)loom_random(seed, i);
            all.x[i] = (uint16_t)random_between(&seed, 0, UINT16_MAX);
            all.y[i] = (uint16_t)random_between(&seed, 0, UINT16_MAX);
            all.p[i] = (uint8_t)random_between(&seed, 0, 1);
            marks[i] = random_between(&seed, 0, 99) < percent ? (uint8_t)(1 << i % 8) : 0;
            if (marks[i]) {
                expected.t[kept] = all.t[i];
                expected.x[kept] = all.x[i];
                expected.y[kept] = all.y[i];
                expected.p[kept++] = all.p[i];
            }
        }
        LoomEvents from = events_in(&all, count), to = events_in(&found, kept);
        REQUIRE(kernels->count(marks, count) == kept);
        kernels->compact(&from, marks, &to);
        REQUIRE(!memcmp(found.t, expected.t, sizeof found.t) &&
                !memcmp(found.x, expected.x, sizeof found.x));
        REQUIRE(!memcmp(found.y, expected.y, sizeof found.y) &&
                !memcmp(found.p, expected.p, sizeof found.p));
    }
}

TEST(a_score_passes_as_often_as_its_threshold_says)
{
    const SelectKernels *kernels = PICK_KERNELS(select);
    const Threshold threshold = {.low = 1, .high = 6, .slope = 0.1F, .chance = 0.05F};
    const float values[] = {NAN, -INFINITY, 0, 0.99F, 1, 5, 6, INFINITY};
    const double chances[] = {0, 0, 0, 0, 0.15, 0.55, 1, 1};
    enum {
        KINDS = 8,
        COUNT = 13 * KINDS,
        ROUNDS = 1000
    };
    float scores[COUNT];
    uint8_t marks[COUNT + SLACK] = {0};
    double passed[KINDS] = {0};
    for (int i = 0; i < COUNT; i++)
        scores[i] = values[i % KINDS];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        kernels->decide(scores, COUNT, threshold, (Draws){loom_random(1, 2), round * COUNT}, marks);
        for (int i = 0; i < COUNT; i++)
            passed[i % KINDS] += marks[i];
    }
    for (int kind = 0; kind < KINDS; kind++) {
        double expected = chances[kind] * 13 * ROUNDS;
        CU_ASSERT(fabs(passed[kind] - expected) <= 4 * sqrt(expected * (1 - chances[kind])));
    }
}
