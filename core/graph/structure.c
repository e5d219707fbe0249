#include "graph/structure.h"

#include <stdio.h>
#include <string.h>

#include "graph/nearest.h"

/* A stream's cutter is the index of the node that cut it into windows, or one of these. */
enum {
    UNCUT = -1,
    CUT_OUTSIDE = -2, /* by whoever includes the part */
};

static bool fail_loose(const Draft *draft, const DraftNode *node, const LoomPort *input,
                       LoomError *error)
{
    char feeders[400] = "";
    for (const DraftNode *other = draft->nodes; other < draft->nodes + draft->node_count; other++) {
        for (int port = 0; other != node && port < port_count(other->type->outputs); port++) {
            char name[2 * PLAN_MAX_NAME + 2];
            snprintf(name, sizeof name, "%s.%s", other->name, other->type->outputs[port].name);
            if (other->type->outputs[port].kinds & input->kinds)
                list_append(feeders, sizeof feeders, name);
        }
    }
    char kinds[KINDS_TEXT_BYTES];
    return PLACE_FAIL(node->place, error, "no edge feeds the input %s.%s; it takes %s, %s%s",
                      node->name, input->name, kinds_text(input->kinds, kinds),
                      *feeders ? "which could come from: " : "which no other node gives", feeders);
}

static bool check_inputs(const Draft *draft, const DraftNode *node, LoomError *error)
{
    const LoomPort *inputs = node->type->inputs;
    bool fed = !port_count(inputs);
    for (int port = 0; port < port_count(inputs); port++) {
        bool loose = node->input_edges[port] == PLAN_LOOSE && !(node->open_inputs >> port & 1);
        if (loose && !inputs[port].optional)
            return fail_loose(draft, node, &inputs[port], error);
        fed |= !loose;
    }
    return fed || fail_loose(draft, node, inputs, error);
}

/* An edge into the node from one that has no place in the order yet, or PLAN_LOOSE. */
static int awaited_edge(const Draft *draft, int node, const bool *placed)
{
    for (int port = 0; port < LOOM_MAX_PORTS; port++) {
        int edge = draft->nodes[node].input_edges[port];
        if (edge != PLAN_LOOSE && !placed[draft->edges[edge].from])
            return edge;
    }
    return PLAN_LOOSE;
}

static bool fail_cycle(const Draft *draft, const bool *placed, LoomError *error)
{
    int first = 0;
    while (placed[first])
        first++;
    /* Every node that is left awaits another, so walking upstream must end up going round. */
    for (int step = 0; step < draft->node_count; step++)
        first = draft->edges[awaited_edge(draft, first, placed)].from;
    int cycle[PLAN_MAX_NODES];
    int length = 0;
    int latest_edge = 0;
    for (int node = first; !length || node != first; length++) {
        int edge = awaited_edge(draft, node, placed);
        latest_edge = edge > latest_edge ? edge : latest_edge;
        cycle[length] = node;
        node = draft->edges[edge].from;
    }
    char names[600];
    snprintf(names, sizeof names, "%s", draft->nodes[first].name);
    while (length--)
        snprintf(names + strlen(names), sizeof names - strlen(names), " -> %s",
                 draft->nodes[cycle[length]].name);
    return PLACE_FAIL(draft->edge_places[latest_edge], error, "this closes a cycle: %s", names);
}

static bool sort_nodes(const Draft *draft, int *order, LoomError *error)
{
    bool placed[PLAN_MAX_NODES] = {false};
    for (int count = 0; count < draft->node_count; count++) {
        int node = 0;
        while (node < draft->node_count &&
               (placed[node] || awaited_edge(draft, node, placed) != PLAN_LOOSE))
            node++;
        if (node == draft->node_count)
            return fail_cycle(draft, placed, error);
        placed[node] = true;
        order[count] = node;
    }
    return true;
}

static bool fail_join(const Draft *draft, const DraftNode *node, const int ports[2],
                      const int cutters[2], LoomError *error)
{
    const char *names[2];
    for (int i = 0; i < 2; i++)
        names[i] = cutters[i] == UNCUT         ? "no node"
                   : cutters[i] == CUT_OUTSIDE ? "the graph that includes this one"
                                               : draft->nodes[cutters[i]].name;
    return PLACE_FAIL(
        node->place, error,
        "%s can join only streams that one node has cut into windows, but its input "
        "\"%s\" is cut by %s and \"%s\" by %s; take both from behind the same node, such as "
        "an align node for events of two cameras",
        node->name, node->type->inputs[ports[0]].name, names[0], node->type->inputs[ports[1]].name,
        names[1]);
}

static bool makes_windows(const Draft *draft, int cutter)
{
    return cutter == CUT_OUTSIDE ||
           (cutter != UNCUT && draft->nodes[cutter].type->traits & LOOM_CUTS_WINDOWS);
}

/* Finds the cutter of a node's outputs from those of the nodes before it. */
static bool follow_cut(const Draft *draft, int index, int *cutters, LoomError *error)
{
    const DraftNode *node = &draft->nodes[index];
    int first_port = -1;
    int shared = UNCUT;
    unsigned traits = node->type->traits;
    for (int port = 0; port < LOOM_MAX_PORTS && !(traits & LOOM_PULLS); port++) {
        int edge = node->input_edges[port];
        if (edge == PLAN_LOOSE && !(node->open_inputs >> port & 1))
            continue;
        int cutter = edge == PLAN_LOOSE ? CUT_OUTSIDE : cutters[draft->edges[edge].from];
        if (first_port >= 0 && (cutter != shared || cutter == UNCUT))
            return fail_join(draft, node, (int[]){first_port, port}, (int[]){shared, cutter},
                             error);
        first_port = port;
        shared = cutter;
    }
    if (traits & LOOM_UNCUTS)
        shared = UNCUT;
    bool cuts =
        !makes_windows(draft, shared) && (traits & (LOOM_CUTS_WINDOWS | LOOM_OUTPUTS_IN_STEP));
    cutters[index] = cuts ? index : shared;
    return true;
}

static bool check_dropping(const Draft *draft, const int *cutters, LoomError *error)
{
    for (int i = 0; i < draft->edge_count; i++) {
        const PlanEdge *edge = &draft->edges[i];
        if (edge->drops && draft->train.type)
            return PLACE_FAIL(draft->edge_places[i], error, "a graph that trains cannot drop");
        if (edge->drops && !makes_windows(draft, cutters[edge->from]))
            return PLACE_FAIL(draft->edge_places[i], error,
                              "~> drops only whole windows, and what %s sends is not cut into any",
                              draft->nodes[edge->from].name);
    }
    return true;
}

static bool check_training(const Draft *draft, LoomError *error)
{
    int sources = 0;
    bool has_loss = false;
    for (int i = 0; i < draft->node_count; i++) {
        sources += port_count(draft->nodes[i].type->inputs) == 0;
        if (draft->nodes[i].type->traits & LOOM_PULLS)
            return PLACE_FAIL(draft->nodes[i].place, error,
                              "a graph that trains cannot join by time, as %s does",
                              draft->nodes[i].name);
        has_loss |= (draft->nodes[i].type->traits & LOOM_LOSS) != 0;
    }
    if (sources != 1)
        return PLACE_FAIL(draft->train.place, error,
                          "a graph that trains has one node without inputs, not %d", sources);
    return has_loss ||
           PLACE_FAIL(draft->train.place, error, "a graph that trains needs a loss node");
}

bool check_structure(const Draft *draft, int order[PLAN_MAX_NODES], LoomError *error)
{
    if (!sort_nodes(draft, order, error))
        return false;
    int cutters[PLAN_MAX_NODES] = {0};
    for (int i = 0; i < draft->node_count; i++)
        if (!check_inputs(draft, &draft->nodes[order[i]], error) ||
            !follow_cut(draft, order[i], cutters, error))
            return false;
    return check_dropping(draft, cutters, error) &&
           (!draft->train.type || check_training(draft, error));
}
