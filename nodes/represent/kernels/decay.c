#include "decay.h"

#include "base/numbers.h"
#include "base/vector.h"

static void fade(const float *restrict from, size_t count, float factor, float *restrict to)
{
    for (size_t i = 0; i < count; i += LANES) {
        int some = (int)MIN(count - i, LANES);
        Floats faded = load_some(from + i, some) * factor;
        store_some(to + i, choose(faded >= 1e-20F, faded, splat(0)), some);
    }
}

static void since(const int64_t *times, size_t count, int64_t now, float rate,
                  float values[DECAY_TILE])
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(times[i] - now) * rate;
    for (size_t i = 0; i < count; i += LANES)
        store(values + i, exponential(load_some(values + i, (int)(count - i))));
}

const DecayKernels KERNELS(decay) = {fade, since};
