/* Makes a sweep's missing runs, several at a time. */
#ifndef SWEEP_SCHEDULE_H
#define SWEEP_SCHEDULE_H

#include "sweep/sweep.h"

/* Every `count`th run in turn, from the one at `index`. */
typedef struct {
    size_t index, count;
} Shard;

typedef struct {
    size_t runs; /* of this shard */
    size_t reused, finished, failed;
} Tally;

typedef struct {
    Shard shard;
    int threads; /* for all the runs together */
    int jobs;    /* the most runs at once, each with at least one of those */
    void *context;
    /* Called with no run at the start, and then as each run ends. `failure` may be NULL. */
    void (*on_progress)(void *context, const Tally *tally, const Run *run, const char *failure);
} SweepSchedule;

/*
 * For the evloom program alone, while it has one thread and no children. A failed run is counted
 * and the rest go on. SIGINT, SIGTERM and SIGHUP abandon the runs in hand; the tally shows that.
 */
bool sweep_execute(Sweep *sweep, const SweepSchedule *schedule, Tally *tally, LoomError *error);

#endif
