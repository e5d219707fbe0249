#include "report/costs.h"

#include <math.h>

static int first_replica(const Plan *plan, int node)
{
    int first = 0;
    while (strcmp(plan->nodes[first].origin, plan->nodes[node].origin) != 0)
        first++;
    return first;
}

void costs_add(Costs *costs, const char *node, const char *metric, double value)
{
    int index = plan_find_node(costs->plan, node);
    for (CostCount count = 0; index >= 0 && count < COST_COUNTS; count++)
        if (strcmp(metric, cost_metric(count)) == 0) {
            double *sum = &costs->nodes[first_replica(costs->plan, index)].counts[count];
            *sum = count == COST_PARAMETERS ? value : *sum + value;
        }
}

static CostRow row_of(const Plan *plan, const char *name, const double *means)
{
    double steps = means[COST_NEURON_STEPS];
    double picojoules = means[COST_MULTIPLY_ADDS] * plan->picojoules.multiply_add +
                        means[COST_ADDITIONS] * plan->picojoules.addition;
    return (CostRow){.name = name,
                     .parameters = means[COST_PARAMETERS],
                     .multiply_adds = means[COST_MULTIPLY_ADDS],
                     .dense_multiply_adds = means[COST_DENSE_MULTIPLY_ADDS],
                     .additions = means[COST_ADDITIONS],
                     .sparsity = steps > 0 ? 1 - means[COST_SPIKES] / steps : NAN,
                     .joules = picojoules * 1e-12};
}

int costs_tabulate(const Costs *costs, CostRow rows[PLAN_MAX_NODES + 1])
{
    const Plan *plan = costs->plan;
    Cost total = {0};
    int networks = 0;
    for (int node = 0; node < plan->node_count; node++) {
        Cost mean = costs->nodes[node];
        double windows = mean.counts[COST_WINDOWS];
        if (windows == 0)
            continue;
        for (CostCount count = 0; count < COST_COUNTS; count++) {
            mean.counts[count] /= count == COST_PARAMETERS ? 1 : windows;
            total.counts[count] += mean.counts[count];
        }
        rows[networks++] = row_of(plan, plan->nodes[node].origin, mean.counts);
    }
    rows[networks] = row_of(plan, "total", total.counts);
    return networks;
}
