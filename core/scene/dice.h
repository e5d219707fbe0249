/* Random numbers, one after another. */
#ifndef SCENE_DICE_H
#define SCENE_DICE_H

#include <evloom/node.h>

#include <math.h>

typedef struct {
    uint64_t key, counter;
} Dice;

static inline float between(Dice *dice, float low, float high)
{
    return low + (high - low) * (float)loom_uniform(dice->key, dice->counter++);
}

/* Uniform in the logarithm. */
static inline float log_between(Dice *dice, float low, float high)
{
    return low * powf(high / low, between(dice, 0, 1));
}

static inline float either_sign(Dice *dice, float low, float high)
{
    float sign = between(dice, -1, 1);
    return copysignf(between(dice, low, high), sign);
}

static inline bool chance(Dice *dice, float probability)
{
    return between(dice, 0, 1) < probability;
}

/* A whole number below `count`. */
static inline size_t one_of(Dice *dice, size_t count)
{
    return loom_random(dice->key, dice->counter++) % count;
}

static inline float normal(Dice *dice, float deviation)
{
    float radius = sqrtf(-2 * logf(between(dice, 1e-7F, 1)));
    return deviation * radius * cosf(between(dice, 0, 2 * (float)M_PI));
}

#endif
