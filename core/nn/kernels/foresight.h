/* Memory that will be needed next, for a kernel to fetch little by little while it computes. */
#ifndef NN_KERNELS_FORESIGHT_H
#define NN_KERNELS_FORESIGHT_H

#include <stddef.h>

/* Zeroed, it asks for nothing. It may reach past the end of an array. */
typedef struct {
    const float *start;
    size_t floats;
} Foresight;

/* Moves on by `pace` floats at each of a kernel's steps. */
typedef struct {
    const float *place;
    size_t pace;
} Scout;

/* `idle` is somewhere in the cache: asking for a place that does not exist is slow. */
static inline Scout scout_for(Foresight foresight, size_t steps, const float *idle)
{
    const size_t line = 16;
    size_t pace = foresight.floats / (steps ? steps : 1) + 1;
    return foresight.start ? (Scout){foresight.start, pace < line ? pace : line} : (Scout){idle, 0};
}

static inline void scout_step(Scout *scout)
{
    __builtin_prefetch(scout->place);
    scout->place += scout->pace;
}

#endif
