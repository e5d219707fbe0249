#include "runtime/actor/actor.h"

#include <sched.h>
#include <stdio.h>

#include "base/output_file.h"
#include "base/plain_locale.h"
#include "base/thread.h"
#include "runtime/actor/node.h"
#include "runtime/observe/deadlock.h"

/* ---- Starting, as soon as the shapes of its inputs are known ---- */

static bool await_streams(LoomNode *node, LoomError *error)
{
    EACH_INPUT (edge, &node->ports) {
        if (!edge_await_stream(edge, error))
            return loom_fail_in(error, "input %s", node->plan->type->inputs[edge->port].name);
        node->input_streams[edge->port] = edge->stream;
        node->live |= edge->live;
    }
    return true;
}

static bool announce_streams(LoomNode *node, LoomError *error)
{
    const Transport *transport = &node->host->transport;
    EACH_OUTPUT (edge, &node->ports) {
        bool reaches_loss = transport->layout.reaches_loss[edge->plan->edges[edge->index].to];
        Terms terms = {.wants_gradients = node->gets_gradients && reaches_loss, .live = node->live};
        if (!edge_announce(edge, &node->output_streams[edge->port], terms, error))
            return false;
        if (edge_shares_memory(edge))
            buffer_pool_share(node->outputs[edge->port].pool, transport->memory);
    }
    Ready ready = {.parameters = node->parameters.count, .learns = node->parameters.trained > 0};
    return reporter_send(&node->reporter, (Envelope){.type = WIRE_READY, .ready = ready}, NULL, 0,
                         error);
}

/* ---- Running ---- */

static bool pass_blank(LoomNode *node, const LoomHeader *blank, LoomError *error)
{
    for (int port = 0; port < node->plan->output_count; port++)
        if (!loom_send(node, port, &(LoomMessage){.header = *blank}, error))
            return false;
    return true;
}

bool node_process(LoomNode *node, const LoomMessage *inputs, const LoomHeader *blank,
                  LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    bool skipped = blank && !(type->traits & LOOM_SEES_BLANKS);
    if (node->gets_gradients && node->round.training &&
        !tape_begin_call(&node->tape, inputs, skipped, error))
        return false;
    Span span = reporter_begin(SPAN_PROCESS, inputs[0].header.window);
    bool done = skipped ? pass_blank(node, blank, error)
                        : type->process(node->options.state, node, inputs, error);
    reporter_end(&node->reporter, span);
    tape_end_call(&node->tape);
    return done;
}

/* Their receivers count messages to know whose turn it is. */
static bool check_replica(const LoomNode *node, LoomError *error)
{
    EACH_OUTPUT (edge, &node->ports)
        if (node->plan->replicas > 1 &&
            node->outputs[edge->port].sent != node->reporter.totals.messages)
            return loom_fail(error, "a replica must send one message on each output for each "
                                    "that it gets");
    return true;
}

/* The ends of a live graph say how far they have come, for the nodes that keep its latency. */
static bool report_finished(LoomNode *node, const LoomHeader *header, LoomError *error)
{
    if (!node->live || !node->ports.edges->stream.window_us ||
        !node->host->transport.layout.is_end[node->index])
        return true;
    Envelope envelope = {.type = WIRE_FINISHED, .windows = header->window + header->windows};
    return reporter_send(&node->reporter, envelope, NULL, 0, error);
}

static bool consume(LoomNode *node, LoomError *error)
{
    Joined joined;
    while (join_next(&node->ports.join, &joined, error)) {
        node->reporter.totals.completeness = joined.completeness;
        if (joined.type == WIRE_END)
            return true;
        if (joined.type == WIRE_ROUND) {
            if (!node_close_round(node, joined.round, error))
                return false;
            continue;
        }
        const LoomHeader *header = &joined.messages[node->ports.edges[0].port].header;
        node->round.training = node->round.steps && header->flags & LOOM_TRAINING;
        node->reporter.totals.messages++;
        if (!node_process(node, joined.messages, joined.blank, error) ||
            !check_replica(node, error) || !report_finished(node, header, error) ||
            !join_release(&node->ports.join, &joined, error))
            return false;
    }
    return false;
}

static bool produce_once(LoomNode *node, LoomError *error)
{
    static const LoomMessage nothing[LOOM_MAX_PORTS];
    /* An actor keeps its core until it has to wait, which without edges it never would. */
    if (!node->ports.count) {
        cores_give(node->host->cores);
        sched_yield();
        cores_take(node->host->cores);
    }
    return node_process(node, nothing, NULL, error) &&
           (!node->host->stop.raised || wire_fail_stopping(error));
}

/* What it has left of its inputs when it ends is passed over. */
static bool pull(LoomNode *node, LoomError *error)
{
    while (!node->ended)
        if (!produce_once(node, error))
            return false;
    for (int port = 0; port < node->plan->input_count;) {
        LoomMessage message;
        if (!loom_receive(node, port, &message, error))
            return false;
        port += !message.header.windows;
        loom_message_drop(&message);
    }
    return true;
}

static bool produce_stream(LoomNode *node, LoomError *error)
{
    while (!node->ended && !node->host->interrupt.raised)
        if (!produce_once(node, error))
            return false;
    if (node->host->interrupt.signal && !node->live)
        node->reporter.totals.completeness = node->unrepeatable ? STREAM_UNREPEATABLE : STREAM_PART;
    return true;
}

static bool produce_rounds(LoomNode *node, LoomError *error)
{
    Host *host = node->host;
    for (Round round = round_first(&host->training); round.kind != ROUND_REST;
         round = round_after(&host->training, round, host->interrupt.raised)) {
        node->round.training = round.kind == ROUND_STEP;
        node->round_sent = round.kind == ROUND_SAVE;
        while (!node->round_sent) {
            if (node->ended)
                return loom_fail(error, "its stream ended before the training did");
            if (!produce_once(node, error))
                return false;
        }
        if (!node_close_round(node, round, error))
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
    bool done = !type->finish || type->finish(node->options.state, node, error);
    reporter_end(&node->reporter, span);
    for (int port = 0; done && port < node->plan->output_count; port++)
        done = !node->outputs[port].tap || tap_commit(node->outputs[port].tap, error);
    EACH_OUTPUT (edge, &node->ports)
        done = done && edge_send_end(edge, completeness, error);
    EACH_OUTPUT (edge, &node->ports)
        done = done && edge_await_end(edge, error);
    if (!node->ports.input_count)
        node->reporter.totals.messages = node->outputs[0].sent;
    return done && reporter_done(&node->reporter, node->round.step, error);
}

static bool live(LoomNode *node, LoomError *error)
{
    bool (*flow)(LoomNode *, LoomError *) = !node->ports.input_count                ? produce
                                            : node->plan->type->traits & LOOM_PULLS ? pull
                                                                                    : consume;
    return node_prepare(node, error) && await_streams(node, error) && node_start(node, error) &&
           announce_streams(node, error) && flow(node, error) && finish(node, error);
}

/* ---- Threads ---- */

static void *run_actor(void *actor)
{
    LoomNode *node = actor;
    plain_locale_enter();
    char name[16];
    snprintf(name, sizeof name, "%.15s", node->plan->name);
    pthread_setname_np(pthread_self(), name);

    const Host *host = node->host;
    int stop = host->stop.event;
    interruption_listen(node->ports.input_count ? stop : host->interrupt.event, stop);
    if (host->training.rank)
        output_files_discard();

    LoomError error = {"it failed, and gave no cause"};
    cores_take(host->cores);
    if (!live(node, &error))
        reporter_say(&node->reporter, WIRE_FAILED, error.text);
    if (node->started && node->plan->type->stop)
        node->plan->type->stop(node->options.state);
    cores_give(host->cores);
    return NULL;
}

static bool start_actor(Host *host, int index, LoomError *error)
{
    LoomNode *node = node_new(host, index, error);
    if (!node)
        return false;
    if (ports_open(&node->ports, &host->transport, index, error) &&
        reporter_open(&node->reporter, &host->transport, index, error) &&
        deadlock_watch(&node->reporter, &node->ports, error) &&
        thread_start(&node->thread, run_actor, node, error))
        return (host->actors[index] = node);
    node_free(node);
    return false;
}

bool actors_start(Host *host, LoomError *error)
{
    const Transport *transport = &host->transport;
    for (int index = 0; index < host->plan->node_count; index++)
        if (transport->layout.process[index] == transport->config.process &&
            !start_actor(host, index, error))
            return loom_fail_in(error, "%s", host->plan->nodes[index].name);
    return true;
}

void actors_stop(Host *host)
{
    if (!host->transport.context)
        return;
    /* Every wait of theirs now fails. */
    interrupt_raise(&host->stop, 0);
    zmq_ctx_shutdown(host->transport.context);
    interrupt_raise(&host->interrupt, 0);
    /* A process that has died may have held cores, for which our actors would wait for ever. */
    cores_add(host->cores, host->plan->node_count);
    for (int index = 0; index < host->plan->node_count; index++) {
        if (!host->actors[index])
            continue;
        pthread_join(host->actors[index]->thread, NULL);
        node_free(host->actors[index]);
    }
}

Reporter *actor_reporter(LoomNode *node)
{
    return &node->reporter;
}

Parameters *actor_parameters(LoomNode *node)
{
    return &node->parameters;
}

const Plan *actor_plan(const LoomNode *node)
{
    return node->host->plan;
}

const char *actor_name(const LoomNode *node)
{
    return node->plan->name;
}

const LoomNodeType *actor_type(const LoomNode *node)
{
    return node->plan->type;
}
