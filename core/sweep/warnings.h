/* What a sweep's runs warned of, which would otherwise lie unread in their logs. */
#ifndef SWEEP_WARNINGS_H
#define SWEEP_WARNINGS_H

#include <sys/types.h>

#include "sweep/sweep.h"

enum {
    WARNINGS_MOST = 20
};

/* Warnings that differ only in their numbers are of one kind. */
typedef struct {
    const char *text; /* as the first run has it */
    const Run *first, *last;
    size_t runs;
} Warning;

typedef struct {
    Warning items[WARNINGS_MOST];
    size_t count;
} Warnings;

/* The first WARNINGS_MOST in a log from this offset on, as an array; NULL if memory ran out. */
cJSON *warnings_in_log(const char *path, off_t offset);

/* The first kinds among the results that have been read. They last as long as those do. */
Warnings warnings_gather(const Sweep *sweep);

/* "density, level 0.25, seed 1 and 17 more runs" */
RunName warning_source(const Sweep *sweep, const Warning *warning);

#endif
