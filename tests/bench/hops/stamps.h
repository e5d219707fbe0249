/* What the two ends of a timed hop do, whatever carries it. */
#ifndef HOPS_STAMPS_H
#define HOPS_STAMPS_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* Seconds. The receiver prints one of these for each message, as bytes. */
typedef struct {
    double sent, received;
} Stamps;

static inline void stamp(void *data)
{
    double now = clock_seconds();
    memcpy(data, &now, sizeof now);
}

static inline Stamps read_stamp(const void *data)
{
    Stamps stamps = {.received = clock_seconds()};
    memcpy(&stamps.sent, data, sizeof stamps.sent);
    return stamps;
}

static inline bool print_stamps(const Stamps *stamps, size_t count)
{
    return fwrite(stamps, sizeof *stamps, count, stdout) == count && fflush(stdout) == 0;
}

#endif
