#include "graph/replicas.h"

#include <string.h>

#include "graph/options.h"

typedef struct {
    Draft *draft;
    PlanNode written[PLAN_MAX_NODES];
    const DraftNode *drafts[PLAN_MAX_NODES];
    int first_copy[PLAN_MAX_NODES];
} Expansion;

static bool count_copies(const Draft *draft, const DraftNode *node, int *copies, LoomError *error)
{
    static const LoomOption option = {
        .type = LOOM_OPTION_INTEGER, .name = "replicas", .min = 1, .max = PLAN_MAX_REPLICAS};
    Value value = node->replicas;
    int64_t count = 1;
    if (value.text && !value.pending && !option_parse(&option, value.text, &count, error))
        return place_blame(value.place, error);
    *copies = (int)count;
    if (count > 1 && draft->train.type)
        return PLACE_FAIL(value.place, error,
                          "a graph that trains cannot have replicas; run it on several ranks");
    return count == 1 || node->type->traits & LOOM_STATELESS ||
           PLACE_FAIL(value.place, error,
                      "%s cannot have replicas: a %s keeps state from one message to the next",
                      node->name, node->type->name);
}

static const char *number_name(Plan *plan, const char *name, int replica, Place place,
                               LoomError *error)
{
    const char *numbered = arena_printf(&plan->arena, error, "%s-%d", name, replica + 1);
    return numbered && check_name(numbered, place, error) ? numbered : NULL;
}

static bool add_copies(Expansion *expansion, int index, LoomError *error)
{
    Plan *plan = expansion->draft->plan;
    const DraftNode *drafted = expansion->drafts[index];
    Place place = drafted->replicas.place;
    PlanNode node = expansion->written[index];
    if (!count_copies(expansion->draft, drafted, &node.replicas, error))
        return false;
    node.origin = node.name;
    node.origin_process = node.process;
    if (node.replicas > 1 && !*node.process &&
        !(node.origin_process = arena_printf(&plan->arena, error, "%s", drafted->stage)))
        return false;
    expansion->first_copy[index] = plan->node_count;
    for (; node.replica < node.replicas; node.replica++) {
        if (plan->node_count == PLAN_MAX_NODES)
            return PLACE_FAIL(drafted->place, error, "more than %d nodes, with their replicas",
                              PLAN_MAX_NODES);
        if (node.replicas > 1 &&
            !((node.name = number_name(plan, node.origin, node.replica, place, error)) &&
              (node.process = number_name(plan, node.origin_process, node.replica, place, error))))
            return false;
        if (plan_find_node(plan, node.name) >= 0)
            return PLACE_FAIL(drafted->place, error, "\"%s\" names both a node and a replica",
                              node.name);
        plan->nodes[plan->node_count++] = node;
    }
    return true;
}

/* Message i of the stream goes from copy i % senders to copy i % receivers. */
static bool ever_meet(const PlanNode *from, const PlanNode *to)
{
    for (int round = 0; round < to->replicas; round++)
        if ((from->replica + round * from->replicas) % to->replicas == to->replica)
            return true;
    return false;
}

static bool add_edges(const Expansion *expansion, PlanEdge written, Place place, LoomError *error)
{
    Plan *plan = expansion->draft->plan;
    int first_from = expansion->first_copy[written.from];
    int first_to = expansion->first_copy[written.to];
    PlanEdge edge = written;
    for (edge.to = first_to; edge.to < first_to + plan->nodes[first_to].replicas; edge.to++) {
        plan->nodes[edge.to].input_edges[edge.to_port] = plan->edge_count;
        for (int i = 0; i < plan->nodes[first_from].replicas; i++) {
            edge.from = first_from + i;
            if (!ever_meet(&plan->nodes[edge.from], &plan->nodes[edge.to]))
                continue;
            if (plan->edge_count == PLAN_MAX_EDGES)
                return PLACE_FAIL(place, error, "more than %d edges, with those of replicas",
                                  PLAN_MAX_EDGES);
            plan->edges[plan->edge_count++] = edge;
        }
    }
    return true;
}

static bool move_taps(const Expansion *expansion, LoomError *error)
{
    Plan *plan = expansion->draft->plan;
    for (PlanTap *tap = plan->taps; tap < plan->taps + plan->tap_count; tap++) {
        tap->node = expansion->first_copy[tap->node];
        if (plan->nodes[tap->node].replicas > 1)
            return loom_fail(error, "--tap: %s has replicas, and none of them sees all messages",
                             plan->nodes[tap->node].origin);
    }
    return true;
}

bool replicas_expand(Draft *draft, const int *order, LoomError *error)
{
    Plan *plan = draft->plan;
    Expansion expansion = {.draft = draft};
    PlanEdge edges[PLAN_MAX_EDGES];
    memcpy(expansion.written, plan->nodes, sizeof plan->nodes);
    memcpy(edges, plan->edges, sizeof edges);
    plan->node_count = plan->edge_count = 0;
    bool good = true;
    for (int i = 0; good && i < draft->node_count; i++) {
        expansion.drafts[i] = &draft->nodes[order[i]];
        good = add_copies(&expansion, i, error);
    }
    for (int i = 0; good && i < draft->edge_count; i++)
        good = add_edges(&expansion, edges[i], draft->edge_places[i], error);
    return good && move_taps(&expansion, error);
}
