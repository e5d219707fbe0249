#include "runtime/starting.h"

#include "graph/options.h"
#include "graph/patterns.h"
#include "runtime/actor.h"
#include "runtime/trained_options.h"

static bool await_inputs(LoomNode *node, LoomError *error)
{
    for (Edge *edge = node->join.edges; edge < node->join.edges + node->join.edge_count; edge++) {
        const LoomPort *port = &node->join.ports[edge->port];
        if (!edge_await_stream(edge, error))
            return loom_fail_in(error, "input %s", port->name);
        if (!(port->kinds & edge->stream.kind))
            return loom_fail(error, "input %s cannot take %s", port->name,
                             kind_name(edge->stream.kind));
        node->input_streams[edge->port] = edge->stream;
        node->live |= edge->live;
    }
    return true;
}

/* The first node behind this one that would cut the stream, if this one did not; or NULL. */
static const PlanNode *next_cutter(const Plan *plan, int first)
{
    bool behind[PLAN_MAX_NODES] = {0};
    behind[first] = true;
    for (int node = first; node < plan->node_count; node++) {
        if (node > first && behind[node] && plan->nodes[node].type->traits & LOOM_CUTS_WINDOWS)
            return &plan->nodes[node];
        for (int i = 0; behind[node] && i < plan->edge_count; i++)
            behind[plan->edges[i].to] |= plan->edges[i].from == node;
    }
    return NULL;
}

/* Unless told otherwise, a node that cuts windows for another does so as that one would. */
static bool inherit_option(LoomNode *node, const char *name, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    int row = type->traits & LOOM_CUTS_WINDOWS ? option_index(type, name) : -1;
    const PlanNode *next = row < 0 ? NULL : next_cutter(node->host->plan, node->index);
    int next_row = next ? option_index(next->type, name) : -1;
    if (next_row < 0 || node->values[row])
        return true;
    node->values[row] = next->values[next_row];
    return option_recall(node, row, next, error);
}

static bool set_options(LoomNode *node, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    int count = option_count(type);
    node->state = loom_alloc(node, type->state_size, error);
    node->values = loom_alloc(node, (size_t)count * sizeof *node->values, error);
    if (!node->state || !node->values)
        return false;
    for (int row = 0; row < count; row++) {
        node->values[row] = node->plan->values[row];
        if (!option_recall(node, row, node->plan, error))
            return false;
    }
    return inherit_option(node, "window", error) && inherit_option(node, "forget", error) &&
           options_apply(type, node->values, node->state, error);
}

static const PlanTap *find_tap(const LoomNode *node, int port)
{
    const Plan *plan = node->host->plan;
    for (const PlanTap *tap = plan->taps; tap < plan->taps + plan->tap_count; tap++)
        if (tap->node == node->index && tap->port == port)
            return tap;
    return NULL;
}

bool loom_wanted(const LoomNode *node, int port)
{
    for (int i = 0; i < node->out_edge_count; i++)
        if (node->out_edges[i].port == port)
            return true;
    return find_tap(node, port);
}

static bool call_start(LoomNode *node, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    for (int port = 0; port < node->plan->output_count; port++) {
        node->output_streams[port] = node->input_streams[0];
        if (__builtin_popcount(type->outputs[port].kinds) == 1)
            node->output_streams[port].kind = type->outputs[port].kinds;
    }
    node->started = true;
    Span span = reporter_begin(SPAN_START, 0);
    bool started = !type->start ||
                   type->start(node->state, node, node->input_streams, node->output_streams, error);
    reporter_end(&node->reporter, span);
    return started;
}

static bool announce_outputs(LoomNode *node, LoomError *error)
{
    const Host *host = node->host;
    for (int port = 0; port < node->plan->output_count; port++) {
        const LoomStream *stream = &node->output_streams[port];
        if (loom_wanted(node, port) && !stream_check(stream, error))
            return loom_fail_in(error, "output %s", node->plan->type->outputs[port].name);
        const PlanTap *tap = find_tap(node, port);
        if (tap && !(node->outputs[port].tap = tap_open(tap->path, stream, error)))
            return false;
    }
    for (Edge *edge = node->out_edges; edge < node->out_edges + node->out_edge_count; edge++) {
        bool wants =
            node->gets_gradients && host->layout.reaches_loss[host->plan->edges[edge->index].to];
        Terms terms = {.wants_gradients = wants, .live = node->live};
        if (!edge_announce(edge, &node->output_streams[edge->port], terms, error))
            return false;
        if (edge_shares_memory(edge))
            buffer_pool_share(node->outputs[edge->port].pool, host->memory);
    }
    return true;
}

/* Gradients go only as far back as something learns. */
static bool needs_gradients(const LoomNode *node, bool has_parameters)
{
    bool needs = has_parameters && !node->frozen;
    for (int i = 0; i < node->join.edge_count; i++)
        needs |= node->join.edges[i].carries_gradients;
    return needs && node->host->layout.reaches_loss[node->index];
}

bool actor_start(LoomNode *node, LoomError *error)
{
    const TrainSettings *train = &node->host->train;
    node->round = (LoomRound){node->host->stored.first_step, train->steps, train->steps > 0};
    node->frozen = patterns_match(train->frozen, node->plan->name);
    if (!set_options(node, error) || !actor_restore(node, error) || !await_inputs(node, error))
        return false;
    node->gets_gradients = needs_gradients(node, true);
    if (!call_start(node, error))
        return false;
    Ready ready = {.parameters = node->parameters.count, .learns = node->parameters.trained > 0};
    node->gets_gradients = needs_gradients(node, ready.learns);
    return announce_outputs(node, error) && parameters_after_start(node, error) &&
           options_settle(node, error) &&
           wire_send(&node->reporter.wire, (Envelope){.type = WIRE_READY, .ready = ready}, NULL, 0,
                     error);
}
