/* Random numbers, one after another. */
#ifndef SCENE_RNG_H
#define SCENE_RNG_H

#include <evloom/node.h>

#include <math.h>

typedef struct {
    uint64_t key, counter;
} Rng;

static inline float between(Rng *rng, float low, float high)
{
    return low + (high - low) * (float)loom_uniform(rng->key, rng->counter++);
}

/* Uniform in the logarithm. */
static inline float log_between(Rng *rng, float low, float high)
{
    return low * powf(high / low, between(rng, 0, 1));
}

static inline float either_sign(Rng *rng, float low, float high)
{
    float sign = between(rng, -1, 1);
    return copysignf(between(rng, low, high), sign);
}

static inline bool chance(Rng *rng, float probability)
{
    return between(rng, 0, 1) < probability;
}

/* A whole number below `count`. */
static inline size_t one_of(Rng *rng, size_t count)
{
    return loom_random(rng->key, rng->counter++) % count;
}

static inline float normal(Rng *rng, float deviation)
{
    float radius = sqrtf(-2 * logf(between(rng, 1e-7F, 1)));
    return deviation * radius * cosf(between(rng, 0, 2 * (float)M_PI));
}

#endif
