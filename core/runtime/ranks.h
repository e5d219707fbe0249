/* Ranks that each run the whole of a training graph, and agree on every step. */
#ifndef RUNTIME_RANKS_H
#define RUNTIME_RANKS_H

#include "runtime/cluster.h"
#include "runtime/host.h"
#include "runtime/ledger.h"

typedef struct {
    Cluster *cluster; /* NULL unless there are such ranks */
    Host *host;
    const atomic_bool *aborted;
} Ranks;

/*
 * While the nodes that learn wait for their update: gives them the gradients of all ranks, and
 * puts those gradients' norms and the mean losses on the page.
 */
bool ranks_close_step(const Ranks *ranks, Page *page, LoomError *error);

#endif
