#include "scene/kernels/levels.h"

#include "base/numbers.h"
#include "base/vector.h"
#include "data/luma.h"

INLINE int32_t luma_at(const uint8_t *pixel, int channels)
{
    if (channels != FLOAT_LUMA)
        return (int32_t)luma_of(pixel, channels);
    float luma = *(const float *)pixel;
    return (int32_t)((luma > 0 ? luma < 1 ? luma : 1 : 0) * (UINT8_MAX * LUMA_UNIT) + 0.5F);
}

/*
 * A table of all lumas would not stay in the cache. So each begins from a whole one near it:
 * ln(a / b) = 2 atanh((a - b) / (a + b)), of which four terms reach a double's last bit.
 */
INLINE void find_levels(PixelRun run, int channels, double *restrict levels)
{
    int32_t lumas[LEVELS_RUN], wholes[LEVELS_RUN];
    for (size_t i = 0; i < run.count; i++) {
        lumas[i] = luma_at(run.pixels + i * channels, channels);
        wholes[i] = (int32_t)(((uint32_t)lumas[i] + LUMA_UNIT / 2) / LUMA_UNIT);
    }
    for (size_t i = 0; i < run.count; i++)
        levels[i] = run.level_of_luma[wholes[i]];
    const double slope = run.level_of_luma[1] / LUMA_UNIT;
    for (size_t i = 0; i < run.count; i++) {
        int32_t whole = wholes[i] * LUMA_UNIT, dark = lumas[i] < LINEAR_BELOW * LUMA_UNIT;
        int32_t rest = lumas[i] - whole;
        double ratio = (double)(rest & (dark - 1)) / (double)(lumas[i] + whole + dark);
        double square = ratio * ratio;
        double series = 2 + square * (2.0 / 3 + square * (2.0 / 5 + square * (2.0 / 7)));
        levels[i] += ratio * series + (double)(rest & -dark) * slope + run.leaked * run.on[i];
    }
}

INLINE void follow_levels(PixelRun run, double *restrict levels)
{
    for (size_t i = 0; i < run.count; i++) {
        double level = run.given[i] + run.leaked * run.on[i];
        levels[i] = MIN(MAX(run.before[i], level - run.hysteresis), level + run.hysteresis);
    }
}

static uint64_t sense(const PixelRun *given)
{
    const PixelRun run = *given;
    if (run.given)
        follow_levels(run, run.levels);
    else if (run.channels == 1)
        find_levels(run, 1, run.levels);
    else if (run.channels == FLOAT_LUMA)
        find_levels(run, FLOAT_LUMA, run.levels);
    else
        find_levels(run, 3, run.levels);
    float beyond[LEVELS_RUN] = {0}; /* only the sign counts */
    for (size_t i = 0; i < run.count; i++) {
        double change = run.levels[i] - run.reference[i];
        double above = change - run.on[i], below = -change - run.off[i];
        beyond[i] = (float)(above > below ? above : below);
    }
    uint64_t bits = 0;
    for (int i = 0; i < LEVELS_RUN; i += LANES)
        bits |= (uint64_t)bits_at_least(load(beyond + i), splat(0)) << i;
    return bits & UINT64_MAX >> (LEVELS_RUN - run.count);
}

const LevelKernels KERNELS(levels) = {.sense = sense};
