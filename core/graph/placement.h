/* Which process runs which nodes, and on which host: what a placement file adds to a graph. */
#ifndef GRAPH_PLACEMENT_H
#define GRAPH_PLACEMENT_H

#include <evloom/run.h>

#include "graph/plan.h"

enum {
    PLACEMENT_MAX_PROCESSES = PLAN_MAX_NODES + 1
};

typedef struct {
    const char *name;
    const char *host;  /* a name or an address; NULL if none was given */
    const char *nodes; /* shell patterns between commas, or NULL */
} PlacedProcess;

typedef enum {
    STARTED_BY_HAND,
    STARTED_BY_SLURM,
    STARTED_BY_MPI,
    STARTED_BY_HYDRA, /* the launcher of MPICH, Intel MPI and MVAPICH */
} Starter;

typedef struct Placement {
    PlacedProcess processes[PLACEMENT_MAX_PROCESSES]; /* in order of rank; the first supervises */
    int process_count;
    const char *key;            /* a path; NULL for the user's own */
    int64_t port;               /* at which the first is found; 0 if none was given */
    int64_t min_port, max_port; /* for edges; both 0 if any will do */
    int64_t wait_us;

    /* The rest is about this process, and is not from the file. */
    int own;
    Starter starter;
    bool copies; /* each process runs the whole graph, and they average their gradients */
} Placement;

/*
 * Reads the file, unless `path` is NULL, and moves the plan's nodes accordingly: those of the
 * first process to "". Without a list of processes, those that `rule` gives are taken in the
 * plan's order. The result lasts as long as the plan.
 */
Placement *placement_apply(Plan *plan, const char *path, LoomPlacement rule, LoomError *error);

/* The index of the process with this name, or -1 with the nearest name in `error`. */
int placement_find(const Placement *placement, const char *name, LoomError *error);

#endif
