/* Seeded arrays of floats, and comparing them. */
#ifndef TESTS_FLOATS_H
#define TESTS_FLOATS_H

#include "base/memory.h"

/* Uniform in +-1. */
float *random_floats(Arena *arena, size_t count, uint64_t seed);

/* A whole number from `low` to `high`; each call moves the seed on. */
int random_between(uint64_t *seed, int low, int high);

/* Every value must be within `share` of the largest expected magnitude. */
#define EXPECT_FLOATS(what, actual, expected, count, share)                                        \
    expect_floats(__FILE__, __LINE__, what, actual, expected, count, share)

void expect_floats(const char *file, int line, const char *what, const float *actual,
                   const float *expected, size_t count, double share);

#endif
