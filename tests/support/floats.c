#include "support/floats.h"

#include <math.h>
#include <stdio.h>

#include "support/suite.h"

float *random_floats(Arena *arena, size_t count, uint64_t seed)
{
    LoomError error;
    float *values = arena_alloc(arena, count * sizeof *values, &error);
    MUST(values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(2 * loom_uniform(loom_random(seed, 0), i) - 1);
    return values;
}

int random_between(uint64_t *seed, int low, int high)
{
    *seed = loom_random(*seed, 0);
    return low + (int)(*seed % (uint64_t)(high - low + 1));
}

void expect_floats(const char *file, int line, const char *what, const float *actual,
                   const float *expected, size_t count, double share)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(expected[i]));
    size_t at = 0;
    while (at < count && fabsf(actual[at] - expected[at]) <= share * largest)
        at++;
    char text[256] = "";
    if (at < count)
        snprintf(text, sizeof text, "%s[%zu] is %g, not %g (the largest is %g)", what, at,
                 actual[at], expected[at], largest);
    CU_assertImplementation(at == count, (unsigned)line, text, file, "", CU_FALSE);
}
