#include "runtime/transport/edge.h"

#include <inttypes.h>
#include <string.h>
#include <zmq.h>

enum {
    /* One message in the receiver's hands, and one ready for it. */
    DENSE_CREDITS = 2,
    /* Batches of events are small and quickly done, so that a longer queue saves wake-ups. */
    EVENT_CREDITS = 4,
    /* For the same reason, credits go back several at a time for those and for light samples. */
    LARGE_BATCH = 4,
    LIGHT_BYTES = 256 << 10,
    /* Gradients are many times the size of their spikes. */
    GRADIENT_CREDITS = 1,
    SMALL_EVENTS = 2048,
    SMALL_BATCH = 32,
    /* So many that the markers of dropped windows do not hold a camera up. */
    LIVE_SMALL_CREDITS = 1 << 16,
};

bool edge_open(Edge *edge, const Transport *transport, int index, bool upper, LoomError *error)
{
    const PlanEdge *planned = &transport->plan->edges[index];
    int peer = transport->layout.process[upper ? planned->to : planned->from];
    *edge = (Edge){.plan = transport->plan,
                   .own = &transport->plan->nodes[upper ? planned->from : planned->to],
                   .peer = &transport->plan->nodes[upper ? planned->to : planned->from],
                   .index = index,
                   .upper = upper,
                   .port = upper ? planned->from_port : planned->to_port,
                   .slack = layout_slack(&transport->layout, transport->plan, planned)};
    edge->pool = buffer_pool_new(error);
    if (peer == transport->config.process) {
        edge->wire.passing = PASS_POINTER;
    } else if (edge->pool && !transport->tcp) {
        edge->wire.passing = PASS_PLACE;
        edge->wire.memory = transport->memory;
        buffer_pool_share(edge->pool, transport->memory);
    }
    edge->wire.socket = edge->pool ? socket_new(transport->context, ZMQ_PAIR, error) : NULL;
    return edge->wire.socket &&
           transport_attach(transport, edge->wire.socket, peer, index, !upper, error);
}

void edge_close(Edge *edge)
{
    socket_close(edge->wire.socket);
    buffer_pool_close(edge->pool);
}

/* ---- Agreeing on its terms ---- */

static int64_t large_batch(const Edge *edge)
{
    return edge->batched ? LARGE_BATCH : 1;
}

static void prepare(Edge *edge, const Terms *terms)
{
    const LoomStream *stream = &edge->stream;
    edge->live = terms->live;
    edge->carries_gradients = terms->wants_gradients && stream->kind & (LOOM_TENSOR | LOOM_SPIKES);
    edge->gradient = *stream;
    edge->gradient.kind = LOOM_TENSOR;
    if (stream->kind == LOOM_SPIKES)
        edge->gradient.channels *= stream->bins;
    int64_t credits = !edge->upper                  ? GRADIENT_CREDITS
                      : stream->kind == LOOM_EVENTS ? EVENT_CREDITS
                                                    : DENSE_CREDITS;
    /* A queue is delay to a live stream, and in training it is steps that Ctrl-C must wait for. */
    edge->batched = message_bytes(stream, 1) <= LIGHT_BYTES && !edge->live && !edge->plan->train;
    /* What the receiver holds back must not count, or a join could wait for ever. */
    edge->credit.large = credits + edge->slack + large_batch(edge) - 1;
    edge->credit.small = edge->live ? LIVE_SMALL_CREDITS : 2 * SMALL_BATCH + edge->slack;
}

bool edge_announce(Edge *edge, const LoomStream *stream, Terms terms, LoomError *error)
{
    edge->stream = *stream;
    prepare(edge, &terms);
    Envelope envelope = {.type = WIRE_STREAM, .terms = terms};
    return wire_send(&edge->wire, envelope, stream, sizeof *stream, error);
}

bool edge_await_stream(Edge *edge, LoomError *error)
{
    Envelope envelope;
    if (!wire_receive(&edge->wire, &envelope, error) ||
        !wire_take_stream(&edge->wire, &envelope, &edge->stream, error))
        return false;
    prepare(edge, &envelope.terms);
    return true;
}

/* ---- Credit ---- */

static bool refuse(int type, LoomError *error)
{
    return loom_fail(error, "a packet of type %d came out of turn", type);
}

static int64_t *account_of(const Edge *edge, Credit *credit, const LoomHeader *header)
{
    bool few = edge->batched && edge->stream.kind == LOOM_EVENTS && header->count <= SMALL_EVENTS;
    return few || header->flags & LOOM_BLANK ? &credit->small : &credit->large;
}

bool edge_give_credit(Edge *edge, LoomError *error)
{
    if (edge->owed.large < large_batch(edge) && edge->owed.small < SMALL_BATCH)
        return true;
    Envelope envelope = {.type = WIRE_CREDIT, .credit = edge->owed};
    edge->owed = (Credit){0};
    return wire_send(&edge->wire, envelope, NULL, 0, error);
}

static bool add_credit(Edge *edge, Credit credit, LoomError *error)
{
    if (credit.large < 0 || credit.large > large_batch(edge) || credit.small < 0 ||
        credit.small > SMALL_BATCH)
        return loom_fail(error,
                         "a credit for %" PRId64 " large and %" PRId64 " small messages came",
                         credit.large, credit.small);
    edge->credit.large += credit.large;
    edge->credit.small += credit.small;
    return true;
}

/* Credits are read only when they are needed. A sender that waits can get nothing else. */
static bool receive_credit(Edge *edge, LoomError *error)
{
    Envelope envelope;
    return wire_receive(&edge->wire, &envelope, error) &&
           (envelope.type == WIRE_CREDIT ? add_credit(edge, envelope.credit, error)
                                         : refuse(envelope.type, error));
}

/* ---- Sending ---- */

/* What a node only passes on may lie in its process's own memory. One copy heartbeats the socket.
 */
static bool send_message(Edge *edge, const LoomMessage *message, LoomError *error)
{
    WireType type = edge->upper ? WIRE_MESSAGE : WIRE_GRADIENT;
    const LoomStream *stream = edge->upper ? &edge->stream : &edge->gradient;
    if (!edge_shares_memory(edge) || !message->data || message_place(message))
        return wire_send_message(&edge->wire, type, stream, message, error);
    LoomMessage copy = {.header = message->header};
    if (!message_allocate(edge->pool, message_bytes(stream, copy.header.count), &copy, error))
        return false;
    if (stream->kind == LOOM_EVENTS) {
        LoomEvents events = loom_events(message);
        events_copy(loom_events(&copy), 0, &events, 0, events.count);
    } else {
        memcpy(copy.data, message->data, copy.bytes);
    }
    bool sent = wire_send_message(&edge->wire, type, stream, &copy, error);
    loom_message_drop(&copy);
    return sent;
}

bool edge_send(Edge *edge, const LoomMessage *message, LoomError *error)
{
    int64_t *credits = account_of(edge, &edge->credit, &message->header);
    while (*credits == 0)
        if (!receive_credit(edge, error))
            return false;
    --*credits;
    return send_message(edge, message, error);
}

bool edge_offer(Edge *edge, const LoomMessage *message, bool *dropped, LoomError *error)
{
    if (!edge->live || !edge->plan->edges[edge->index].drops || message->header.flags & LOOM_BLANK)
        return edge_send(edge, message, error);
    while (!edge->credit.large && wire_has_packet(&edge->wire))
        if (!receive_credit(edge, error))
            return false;
    if (edge->credit.large)
        return edge_send(edge, message, error);
    *dropped = true;
    LoomMessage notice = dropped_window(message->header);
    return edge_send(edge, &notice, error);
}

bool edge_send_round(Edge *edge, Round round, LoomError *error)
{
    return wire_send(&edge->wire, (Envelope){.type = WIRE_ROUND, .round = round}, NULL, 0, error);
}

bool edge_send_end(Edge *edge, Completeness completeness, LoomError *error)
{
    Envelope envelope = {.type = WIRE_END, .completeness = completeness};
    return wire_send(&edge->wire, envelope, NULL, 0, error);
}

/* ---- Receiving ---- */

static bool receive_past_credits(Edge *edge, Arrival *arrival, LoomError *error)
{
    Envelope envelope;
    *arrival = (Arrival){0};
    do {
        if (!wire_receive(&edge->wire, &envelope, error))
            return false;
    } while (envelope.type == WIRE_CREDIT && add_credit(edge, envelope.credit, error));
    arrival->type = envelope.type;
    arrival->round = envelope.round;
    arrival->completeness = envelope.type == WIRE_END ? envelope.completeness : STREAM_WHOLE;
    if (envelope.type != (edge->upper ? WIRE_GRADIENT : WIRE_MESSAGE))
        return envelope.type != WIRE_CREDIT;
    ++*account_of(edge, &edge->owed, &envelope.header);
    return wire_take_message(&edge->wire, &envelope, edge->upper ? &edge->gradient : &edge->stream,
                             edge->pool, &arrival->message, error);
}

bool edge_await_end(Edge *edge, LoomError *error)
{
    Arrival arrival;
    bool received = receive_past_credits(edge, &arrival, error);
    loom_message_drop(&arrival.message);
    return received && (arrival.type == WIRE_END || refuse(arrival.type, error));
}

bool edge_receive(Edge *edge, Arrival *arrival, LoomError *error)
{
    if (!receive_past_credits(edge, arrival, error))
        return false;
    WireType type = arrival->type;
    if (edge->upper)
        return type == WIRE_GRADIENT || refuse(type, error);
    if (type == WIRE_END)
        return edge_send_end(edge, arrival->completeness, error);
    return type == WIRE_MESSAGE || type == WIRE_ROUND || refuse(type, error);
}
