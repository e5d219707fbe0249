/* Making and starting one node. No socket is touched here. */
#include <stdlib.h>

#include "base/error.h"
#include "data/handover.h"
#include "graph/patterns.h"
#include "runtime/actor/node.h"
#include "runtime/train/averaging.h"

LoomNode *node_new(Host *host, int index, LoomError *error)
{
    LoomNode *node = calloc(1, sizeof *node);
    if (!node) {
        fail_errno(error, "cannot start");
        return NULL;
    }
    const Training *training = &host->training;
    const PlanNode *plan = node->plan = &host->plan->nodes[index];
    node->host = host;
    node->index = index;
    node->options = (NodeOptions){.training = training, .plan = plan, .reporter = &node->reporter};
    node->parameters = (Parameters){
        .training = training, .owner = plan, .reporter = &node->reporter, .arena = &node->arena};
    node->tape.ports = &node->ports;
    for (int port = 0; port < plan->output_count; port++) {
        if (!(node->outputs[port].pool = buffer_pool_new(error))) {
            node_free(node);
            return NULL;
        }
    }
    return node;
}

void node_free(LoomNode *node)
{
    tape_free(&node->tape);
    parameters_free(&node->parameters);
    ports_close(&node->ports);
    for (int port = 0; port < node->plan->output_count; port++) {
        tap_close(node->outputs[port].tap);
        buffer_pool_close(node->outputs[port].pool);
    }
    reporter_close(&node->reporter);
    arena_free(&node->arena);
    free(node);
}

bool node_prepare(LoomNode *node, LoomError *error)
{
    const Training *training = &node->host->training;
    int64_t steps = training->settings.steps;
    node->round = (LoomRound){training->stored.first_step, steps, steps > 0};
    node->frozen = patterns_match(training->settings.frozen, node->plan->name);
    return node_options_set(&node->options, &node->arena, error) &&
           saved_state_read(&node->parameters, error);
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
    const Plan *plan = node->host->plan;
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
        if (edge->from == node->index && edge->from_port == port)
            return true;
    return find_tap(node, port);
}

bool output_is_taken_over(const LoomNode *node, int port)
{
    const Plan *plan = node->host->plan;
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
        if (edge->from == node->index && edge->from_port == port &&
            plan->nodes[edge->to].type->traits & TAKES_OVER)
            return true;
    return false;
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
    bool started = !type->start || type->start(node->options.state, node, node->input_streams,
                                               node->output_streams, error);
    reporter_end(&node->reporter, span);
    return started;
}

static bool open_taps(LoomNode *node, LoomError *error)
{
    for (int port = 0; port < node->plan->output_count; port++) {
        const LoomStream *stream = &node->output_streams[port];
        if (loom_wanted(node, port) && !stream_check(stream, error))
            return loom_fail_in(error, "output %s", node->plan->type->outputs[port].name);
        const PlanTap *tap = find_tap(node, port);
        if (tap && !(node->outputs[port].tap = tap_open(tap->path, stream, error)))
            return false;
    }
    return true;
}

/* Gradients go only as far back as something learns. */
static bool needs_gradients(const LoomNode *node, bool has_parameters)
{
    bool needs = has_parameters && !node->frozen;
    EACH_INPUT (edge, &node->ports)
        needs |= edge->carries_gradients;
    return needs && node->host->transport.layout.reaches_loss[node->index];
}

bool node_start(LoomNode *node, LoomError *error)
{
    for (int port = 0; port < node->plan->input_count; port++) {
        const LoomPort *input = &node->plan->type->inputs[port];
        LoomKind kind = node->input_streams[port].kind;
        if (kind && !(input->kinds & kind))
            return loom_fail(error, "input %s cannot take %s", input->name, kind_name(kind));
    }
    node->gets_gradients = needs_gradients(node, true);
    if (!call_start(node, error))
        return false;
    node->gets_gradients = needs_gradients(node, node->parameters.trained > 0);
    return open_taps(node, error) && parameters_after_start(&node->parameters, error) &&
           averaging_start(&node->parameters, error) && node_options_settle(&node->options, error);
}
