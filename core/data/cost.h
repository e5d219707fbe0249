/* What a network has cost so far. Its node reports each count as a metric. */
#ifndef DATA_COST_H
#define DATA_COST_H

#include <stdbool.h>
#include <string.h>

#define COST_FAMILY "cost/"

/* All but the first are sums over the windows. */
typedef enum {
    COST_PARAMETERS,
    COST_WINDOWS,
    COST_MULTIPLY_ADDS,
    COST_DENSE_MULTIPLY_ADDS, /* if spikes were multiplied like any other values */
    COST_ADDITIONS,           /* of a weight, for a spike or an event that reached a neuron */
    COST_SPIKES,
    COST_NEURON_STEPS,
    COST_COUNTS
} CostCount;

typedef struct {
    double counts[COST_COUNTS];
} Cost;

static inline const char *cost_metric(CostCount count)
{
    static const char *const names[] = {
        "cost/parameters", "cost/windows", "cost/multiply_adds", "cost/dense_multiply_adds",
        "cost/additions",  "cost/spikes",  "cost/neuron_steps"};
    return names[count];
}

static inline bool is_cost_metric(const char *name)
{
    return strncmp(name, COST_FAMILY, strlen(COST_FAMILY)) == 0;
}

#endif
