/* What follows from a plan's shape. Every process works out the same. */
#ifndef RUNTIME_TRANSPORT_LAYOUT_H
#define RUNTIME_TRANSPORT_LAYOUT_H

#include <evloom/run.h>

#include "graph/plan.h"

typedef struct {
    int process_count; /* process 0 supervises, and may have no nodes */
    const char *process_names[PLAN_MAX_NODES + 1];
    int process[PLAN_MAX_NODES];
    int depth[PLAN_MAX_NODES]; /* nodes and replicas on the longest way from a source */
    /* It has `backward`, and is a loss or feeds a node of which this is true. */
    bool reaches_loss[PLAN_MAX_NODES];
    /* Past it, windows lose their indexes, or may be dropped without holding anything up. */
    bool is_end[PLAN_MAX_NODES];
} Layout;

void layout_init(Layout *layout, const Plan *plan, LoomPlacement placement);

static inline bool layout_is_source(const Layout *layout, int node)
{
    return layout->depth[node] == 0;
}

/* How many stages an edge skips. It needs a credit more for each, or it would keep them idle. */
static inline int layout_slack(const Layout *layout, const Plan *plan, const PlanEdge *edge)
{
    return layout->depth[edge->to] - layout->depth[edge->from] - plan->nodes[edge->from].replicas;
}

#endif
