/* Ranks that each run the whole of a training graph, and agree on every step. */
#ifndef RUNTIME_CLUSTER_RANKS_H
#define RUNTIME_CLUSTER_RANKS_H

#include "runtime/actor/host.h"
#include "runtime/cluster/cluster.h"
#include "runtime/observe/round_reports.h"

typedef struct {
    Cluster *cluster; /* NULL unless there are such ranks */
    Host *host;
    const atomic_bool *aborted;
} Ranks;

/*
 * While the nodes that learn wait for their update: gives them the gradients of all ranks, and
 * puts those gradients' norms and the mean losses on the reports.
 */
bool ranks_close_step(const Ranks *ranks, RoundReports *reports, LoomError *error);

#endif
