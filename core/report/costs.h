/* What a window costs in each network of a run, from the counts that the nodes reported. */
#ifndef REPORT_COSTS_H
#define REPORT_COSTS_H

#include "data/cost.h"
#include "graph/plan.h"

/* Set the plan and zero the rest. */
typedef struct {
    const Plan *plan;
    Cost nodes[PLAN_MAX_NODES]; /* replicas are added to their first */
} Costs;

/* Passes over a metric that is no cost. */
void costs_add(Costs *costs, const char *node, const char *metric, double value);

/* Means over the windows that the node computed. */
typedef struct {
    const char *name;
    double parameters, multiply_adds, dense_multiply_adds, additions;
    double sparsity; /* the fraction of neurons' steps without a spike; NaN without neurons */
    double joules;
} CostRow;

/* A row for each network that has run, and then their total. Returns the number of networks. */
int costs_tabulate(const Costs *costs, CostRow rows[PLAN_MAX_NODES + 1]);

#endif
