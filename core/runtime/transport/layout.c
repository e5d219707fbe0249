#include "runtime/transport/layout.h"

#include <string.h>

#include "base/numbers.h"
#include "graph/placement.h"

static int find_process(Layout *layout, const char *name)
{
    for (int process = 0; process < layout->process_count; process++)
        if (strcmp(layout->process_names[process], name) == 0)
            return process;
    layout->process_names[layout->process_count] = name;
    return layout->process_count++;
}

/* The node that feeds an input, or -1. */
static int feeder(const Plan *plan, int node, int port)
{
    int edge = plan->nodes[node].input_edges[port];
    return edge == PLAN_LOOSE ? -1 : plan->edges[edge].from;
}

static void trace_losses(Layout *layout, const Plan *plan)
{
    for (int node = plan->node_count - 1; node >= 0; node--) {
        const LoomNodeType *type = plan->nodes[node].type;
        bool *reaches = &layout->reaches_loss[node];
        *reaches = type->backward && (*reaches || type->traits & LOOM_LOSS);
        for (int port = 0; *reaches && port < plan->nodes[node].input_count; port++)
            if (feeder(plan, node, port) >= 0)
                layout->reaches_loss[feeder(plan, node, port)] = true;
    }
}

void layout_init(Layout *layout, const Plan *plan, LoomPlacement placement)
{
    *layout = (Layout){.process_count = 1, .process_names = {""}};
    /* Processes that were started apart are numbered by their ranks. */
    const Placement *apart = placement == LOOM_PLACE_AS_DRAWN ? plan->placement : NULL;
    for (int process = 1; apart && process < apart->process_count; process++)
        find_process(layout, apart->processes[process].name);
    for (int index = 0; index < plan->node_count; index++) {
        const PlanNode *node = &plan->nodes[index];
        if (placement != LOOM_PLACE_THREADS)
            layout->process[index] = find_process(
                layout, placement == LOOM_PLACE_PROCESSES ? node->name : node->process);
        for (int port = 0; port < node->input_count; port++) {
            int from = feeder(plan, index, port);
            if (from >= 0)
                layout->depth[index] =
                    MAX(layout->depth[index], layout->depth[from] + plan->nodes[from].replicas);
        }
    }
    for (int index = 0; index < plan->node_count; index++)
        layout->is_end[index] = true;
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
        if (!edge->drops && !(plan->nodes[edge->from].type->traits & LOOM_UNCUTS))
            layout->is_end[edge->from] = false;
    layout->process_names[0] = apart ? apart->processes[0].name : "evloom";
    if (plan->train)
        trace_losses(layout, plan);
}
