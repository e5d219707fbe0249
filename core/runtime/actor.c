#include "runtime/actor.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/interruption.h"
#include "base/output_file.h"
#include "base/plain_locale.h"
#include "runtime/deadlock.h"
#include "runtime/lag.h"
#include "runtime/rounds.h"
#include "runtime/starting.h"

/* ---- Sockets ---- */

static bool open_edge(LoomNode *node, Edge *edge, int index, bool upper, LoomError *error)
{
    return edge_open(edge, node->host, index, upper, error) &&
           wire_watch(&edge->wire, deadlock_report, node, error);
}

static bool open_inlet(LoomNode *node, int port, LoomError *error)
{
    const Plan *plan = node->host->plan;
    Join *join = &node->join;
    Inlet *inlet = &join->inlets[join->inlet_count++];
    inlet->edges = &join->edges[join->edge_count];
    for (int index = 0; index < plan->edge_count; index++) {
        if (plan->edges[index].to != node->index || plan->edges[index].to_port != port)
            continue;
        inlet->edge_count++;
        if (!open_edge(node, &join->edges[join->edge_count++], index, false, error))
            return false;
    }
    return true;
}

static bool open_inputs(LoomNode *node, LoomError *error)
{
    const Plan *plan = node->host->plan;
    size_t count = 0;
    for (int index = 0; index < plan->edge_count; index++)
        count += plan->edges[index].to == node->index;
    node->join.ports = node->plan->type->inputs;
    node->join.edges = loom_alloc(node, count * sizeof(Edge), error);
    bool opened = node->join.edges;
    for (int port = 0; opened && port < node->plan->input_count; port++)
        opened = node->plan->input_edges[port] == PLAN_LOOSE || open_inlet(node, port, error);
    return opened;
}

static bool open_outputs(LoomNode *node, LoomError *error)
{
    const Plan *plan = node->host->plan;
    size_t count = 0;
    for (int index = 0; index < plan->edge_count; index++)
        count += plan->edges[index].from == node->index;
    node->out_edges = loom_alloc(node, count * sizeof(Edge), error);
    bool opened = node->out_edges;
    for (int index = 0; opened && index < plan->edge_count; index++)
        if (plan->edges[index].from == node->index)
            opened = open_edge(node, &node->out_edges[node->out_edge_count++], index, true, error);
    for (int port = 0; opened && port < node->plan->output_count; port++) {
        node->outputs[port].pool = buffer_pool_new(error);
        opened = node->outputs[port].pool;
    }
    return opened;
}

LoomNode *actor_new(Host *host, int index, LoomError *error)
{
    LoomNode *node = calloc(1, sizeof *node);
    if (!node) {
        fail_errno(error, "cannot start");
        return NULL;
    }
    node->host = host;
    node->index = index;
    node->plan = &host->plan->nodes[index];
    if (open_inputs(node, error) && open_outputs(node, error) &&
        reporter_open(&node->reporter, host, index, error) &&
        wire_watch(&node->reporter.wire, deadlock_report, node, error))
        return node;
    actor_free(node);
    return NULL;
}

/* ---- Its life ---- */

static bool pass_blank(LoomNode *node, const LoomHeader *blank, LoomError *error)
{
    for (int port = 0; port < node->plan->output_count; port++)
        if (!loom_send(node, port, &(LoomMessage){.header = *blank}, error))
            return false;
    return true;
}

/* `blank` is the header of an input that is blank, if there is one. */
static bool process(LoomNode *node, const LoomMessage *inputs, const LoomHeader *blank,
                    LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    bool skipped = blank && !(type->traits & LOOM_SEES_BLANKS);
    if (!tape_begin_call(node, inputs, skipped, error))
        return false;
    Span span = reporter_begin(SPAN_PROCESS, inputs[0].header.window);
    bool done =
        skipped ? pass_blank(node, blank, error) : type->process(node->state, node, inputs, error);
    reporter_end(&node->reporter, span);
    tape_end_call(&node->tape);
    return done;
}

/* Their receivers count messages to know whose turn it is. */
static bool check_replica(const LoomNode *node, LoomError *error)
{
    for (int i = 0; node->plan->replicas > 1 && i < node->out_edge_count; i++)
        if (node->outputs[node->out_edges[i].port].sent != node->reporter.totals.messages)
            return loom_fail(error, "a replica must send one message on each output for each "
                                    "that it gets");
    return true;
}

static bool consume(LoomNode *node, LoomError *error)
{
    Joined joined;
    while (join_next(&node->join, &joined, error)) {
        node->reporter.totals.completeness = joined.completeness;
        if (joined.type == WIRE_END)
            return true;
        if (joined.type == WIRE_ROUND) {
            if (!round_close(node, joined.round, error))
                return false;
            continue;
        }
        const LoomHeader *header = &joined.messages[node->join.edges[0].port].header;
        node->round.training = node->round.steps && header->flags & LOOM_TRAINING;
        node->reporter.totals.messages++;
        if (!process(node, joined.messages, joined.blank, error) || !check_replica(node, error) ||
            !lag_tell(node, header, error) || !join_release(&node->join, &joined, error))
            return false;
    }
    return false;
}

static bool produce_once(LoomNode *node, LoomError *error)
{
    static const LoomMessage nothing[LOOM_MAX_PORTS];
    /* An actor keeps its core until it has to wait, which without edges it never would. */
    if (!node->out_edge_count) {
        cores_give(node->host->cores);
        sched_yield();
        cores_take(node->host->cores);
    }
    return process(node, nothing, NULL, error) &&
           (!node->host->stopping || wire_fail_stopping(error));
}

static bool produce_stream(LoomNode *node, LoomError *error)
{
    while (!node->ended && !atomic_load(&node->host->interrupted))
        if (!produce_once(node, error))
            return false;
    if (node->host->signal && !node->live)
        node->reporter.totals.completeness = node->unrepeatable ? STREAM_UNREPEATABLE : STREAM_PART;
    return true;
}

static bool produce_rounds(LoomNode *node, LoomError *error)
{
    Host *host = node->host;
    for (Round round = round_first(host); round.kind != ROUND_REST;
         round = round_after(host, round)) {
        node->round.training = round.kind == ROUND_STEP;
        node->round_sent = round.kind == ROUND_SAVE;
        while (!node->round_sent) {
            if (node->ended)
                return loom_fail(error, "its stream ended before the training did");
            if (!produce_once(node, error))
                return false;
        }
        if (!round_close(node, round, error))
            return false;
    }
    return true;
}

/* No source sends until every node has started. */
static bool produce(LoomNode *node, LoomError *error)
{
    Envelope go;
    return reporter_await(&node->reporter, WIRE_GO, &go, error) &&
           (node->round.steps ? produce_rounds : produce_stream)(node, error);
}

static bool finish(LoomNode *node, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    node->round.training = false;
    Completeness completeness = node->reporter.totals.completeness;
    if (completeness != STREAM_WHOLE)
        output_files_withhold(completeness == STREAM_UNREPEATABLE);
    Span span = reporter_begin(SPAN_FINISH, 0);
    bool done = !type->finish || type->finish(node->state, node, error);
    reporter_end(&node->reporter, span);
    for (int port = 0; done && port < node->plan->output_count; port++)
        done = !node->outputs[port].tap || tap_commit(node->outputs[port].tap, error);
    for (int i = 0; done && i < node->out_edge_count; i++)
        done = edge_send_end(&node->out_edges[i], completeness, error);
    for (int i = 0; done && i < node->out_edge_count; i++)
        done = edge_await_end(&node->out_edges[i], error);
    if (!node->join.edge_count)
        node->reporter.totals.messages = node->outputs[0].sent;
    return done && reporter_done(&node->reporter, node->round.step, error);
}

void *actor_live(void *actor)
{
    LoomNode *node = actor;
    plain_locale_enter();
    char name[16];
    snprintf(name, sizeof name, "%.15s", node->plan->name);
    pthread_setname_np(pthread_self(), name);

    const Host *host = node->host;
    interruption_listen(node->join.edge_count ? host->stop_bell : host->bell, host->stop_bell);
    if (node->host->briefing.rank)
        output_files_discard();

    LoomError error = {"it failed, and gave no cause"};
    cores_take(node->host->cores);
    if (!actor_start(node, &error) || !(node->join.edge_count ? consume : produce)(node, &error) ||
        !finish(node, &error))
        reporter_say(&node->reporter, WIRE_FAILED, error.text);
    if (node->started && node->plan->type->stop)
        node->plan->type->stop(node->state);
    cores_give(node->host->cores);
    return NULL;
}

void actor_free(LoomNode *node)
{
    tape_free(&node->tape);
    parameters_free(&node->parameters);
    join_clear(&node->join);
    for (int i = 0; i < node->join.edge_count; i++)
        edge_close(&node->join.edges[i]);
    for (int i = 0; i < node->out_edge_count; i++)
        edge_close(&node->out_edges[i]);
    for (int port = 0; port < node->plan->output_count; port++) {
        tap_close(node->outputs[port].tap);
        buffer_pool_close(node->outputs[port].pool);
    }
    reporter_close(&node->reporter);
    arena_free(&node->arena);
    free(node);
}
