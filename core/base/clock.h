/* The time, for measuring. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <math.h>
#include <stdint.h>
#include <time.h>

/* Seconds from an arbitrary start that all processes of a host share. */
static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The low bits of such a time in microseconds, as a header's stamp_us has them. */
static inline int32_t clock_stamp(double seconds)
{
    return (int32_t)(uint32_t)llrint(seconds * 1e6);
}

#endif
