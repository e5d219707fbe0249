/* The functions of evloom/node.h that pass messages and tell the supervisor things. */
#include <evloom/live.h>

#include <stdlib.h>

#include "base/numbers.h"
#include "graph/options.h"
#include "runtime/actor/direct.h"
#include "runtime/actor/node.h"
#include "runtime/observe/history.h"

void *loom_alloc(LoomNode *node, size_t bytes, LoomError *error)
{
    return arena_alloc(&node->arena, bytes, error);
}

static bool check_port(const LoomNode *node, int port, LoomError *error)
{
    return (port >= 0 && port < node->plan->output_count) ||
           loom_fail(error, "it has no output number %d", port);
}

bool loom_message_new(LoomNode *node, int port, const LoomHeader *header, int64_t count,
                      LoomMessage *message, LoomError *error)
{
    *message = (LoomMessage){.header = *header};
    message->header.count = count;
    if (!check_port(node, port, error))
        return false;
    const LoomStream *stream = &node->output_streams[port];
    return count_check(stream, count, error) &&
           message_allocate(node->outputs[port].pool, message_bytes(stream, count), message, error);
}

/* Fills in what nodes need not, and makes sure that receivers can trust the header. */
static bool complete(LoomNode *node, int port, LoomMessage *message, LoomError *error)
{
    LoomHeader header = message->header;
    if (header.flags & LOOM_BLANK)
        loom_message_drop(message);
    else
        header.flags &= ~(uint32_t)LOOM_DROPPED;
    if (header.windows < 1 || !(header.flags & LOOM_BLANK))
        header.windows = 1;
    if (node->round.steps) {
        header.step = node->round.step;
        header.flags &= ~(uint32_t)LOOM_TRAINING;
        header.flags |= node->round.training ? LOOM_TRAINING : 0;
    }
    message->header = header;
    const LoomStream *stream = &node->output_streams[port];
    return count_check(stream, header.count, error) &&
           (header.flags & LOOM_BLANK || message_bytes(stream, header.count) <= message->bytes ||
            loom_fail(error, "it sent more than its message has room for"));
}

static bool deliver(LoomNode *node, int port, const LoomMessage *message, LoomError *error)
{
    Output *output = &node->outputs[port];
    int64_t earlier = output->sent++;
    node->round_sent |= (message->header.flags & LOOM_STEP_END) != 0;
    Span span = reporter_begin(SPAN_SEND, message->header.window);
    bool sent = !output->tap || tap_write(output->tap, message, error);
    bool dropped = false;
    EACH_OUTPUT (edge, &node->ports)
        if (sent && edge->port == port && edge_has_turn(edge, earlier))
            sent = edge_offer(edge, message, &dropped, error);
    loom_dropped(node, dropped);
    reporter_end(&node->reporter, span);
    return sent;
}

bool loom_send(LoomNode *node, int port, LoomMessage *message, LoomError *error)
{
    bool sent = check_port(node, port, error) && complete(node, port, message, error) &&
                tape_add_output(&node->tape, port, message, error) &&
                (node->host->direct ? direct_deliver : deliver)(node, port, message, error);
    loom_message_drop(message);
    return sent;
}

bool loom_forward(LoomNode *node, int port, const LoomMessage *message, LoomError *error)
{
    LoomMessage same = loom_message_keep(message);
    return loom_send(node, port, &same, error);
}

bool loom_receive(LoomNode *node, int port, LoomMessage *message, LoomError *error)
{
    *message = (LoomMessage){0};
    if (!(node->plan->type->traits & LOOM_PULLS))
        return loom_fail(error, "only a node with the trait LOOM_PULLS may ask for a message");
    Span span = reporter_begin(SPAN_RECEIVE, 0);
    Arrival arrival;
    bool received = join_take(&node->ports.join, port, &arrival, error);
    reporter_end(&node->reporter, span);
    Totals *totals = &node->reporter.totals;
    totals->messages += arrival.type == WIRE_MESSAGE;
    totals->completeness = MAX(totals->completeness, arrival.completeness);
    if (received)
        *message = arrival.message;
    else
        loom_message_drop(&arrival.message);
    return received;
}

bool loom_await_inputs(LoomNode *node, unsigned *ports, double seconds, LoomError *error)
{
    Span span = reporter_begin(SPAN_RECEIVE, 0);
    bool waited = join_await(&node->ports.join, ports, seconds, error);
    reporter_end(&node->reporter, span);
    return waited;
}

void loom_live(LoomNode *node)
{
    node->live = true;
}

void loom_unrepeatable(LoomNode *node)
{
    node->unrepeatable = true;
}

bool loom_is_live(const LoomNode *node)
{
    return node->live;
}

bool loom_is_replica(const LoomNode *node)
{
    return node->plan->replicas > 1;
}

void loom_end(LoomNode *node)
{
    node->ended = true;
}

void loom_progress(LoomNode *node, double fraction)
{
    reporter_progress(&node->reporter, fraction);
}

void loom_warn(LoomNode *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reporter_format(&node->reporter, WIRE_WARNING, format, arguments);
    va_end(arguments);
}

void loom_note(LoomNode *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reporter_format(&node->reporter, WIRE_NOTE, format, arguments);
    va_end(arguments);
}

void loom_metric(LoomNode *node, const char *name, double value)
{
    reporter_metric(&node->reporter, name, value);
}

void loom_dropped(LoomNode *node, int64_t count)
{
    node->reporter.totals.dropped += count;
}

bool loom_given(const LoomNode *node, const char *option)
{
    int row = option_index(node->plan->type, option);
    return row >= 0 && node->options.values[row];
}

void loom_parallel(LoomNode *node, size_t chunks, void (*work)(void *context, size_t chunk),
                   void *context)
{
    (void)node; /* the thread knows its budget */
    cores_split(chunks, work, context);
}

uint64_t loom_seed(const LoomNode *node)
{
    return node_seed(node->host->plan, node->plan);
}

bool loom_history(LoomNode *node, LoomHistory *history, LoomError *error)
{
    if (node->ports.count > node->ports.input_count)
        return loom_fail(error, "only a node that feeds no other may ask for the history");
    Reporter *reporter = &node->reporter;
    Envelope answer = {.type = WIRE_ASK_HISTORY};
    if (!reporter_report(reporter, (Round){ROUND_REST, .step = node->round.step}, error) ||
        !reporter_ask(reporter, &answer, WIRE_HISTORY, error))
        return false;
    size_t bytes = 0;
    void *packed = wire_take_attachment(&reporter->wire, &answer, &bytes, error);
    bool viewed = packed && history_view(packed, bytes, &node->arena, history, error);
    free(packed);
    return viewed;
}
