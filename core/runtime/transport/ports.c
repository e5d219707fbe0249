#include "runtime/transport/ports.h"

#include <stdlib.h>

#include "base/memory.h"

static bool open_input(Ports *ports, const Transport *transport, int node, int port,
                       LoomError *error)
{
    const Plan *plan = transport->plan;
    Inlet *inlet = &ports->join.inlets[ports->join.inlet_count++];
    inlet->edges = &ports->edges[ports->count];
    for (int index = 0; index < plan->edge_count; index++) {
        if (plan->edges[index].to != node || plan->edges[index].to_port != port)
            continue;
        inlet->edge_count++;
        ports->input_count++;
        if (!edge_open(&ports->edges[ports->count++], transport, index, false, error))
            return false;
    }
    return true;
}

bool ports_open(Ports *ports, const Transport *transport, int node, LoomError *error)
{
    const Plan *plan = transport->plan;
    size_t count = 0;
    for (int index = 0; index < plan->edge_count; index++)
        count += plan->edges[index].to == node || plan->edges[index].from == node;
    bool opened = (ports->edges = memory_new(count * sizeof(Edge), error));
    for (int port = 0; opened && port < plan->nodes[node].input_count; port++)
        opened = plan->nodes[node].input_edges[port] == PLAN_LOOSE ||
                 open_input(ports, transport, node, port, error);
    for (int index = 0; opened && index < plan->edge_count; index++)
        if (plan->edges[index].from == node)
            opened = edge_open(&ports->edges[ports->count++], transport, index, true, error);
    return opened;
}

void ports_close(Ports *ports)
{
    for (int i = 0; i < ports->join.inlet_count; i++)
        loom_message_drop(&ports->join.inlets[i].head.message);
    for (int i = 0; i < ports->count; i++)
        edge_close(&ports->edges[i]);
    free(ports->edges);
}
