#include "runtime/edge.h"

#include <inttypes.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/numbers.h"

/* About what it costs to wake a thread. */
#define QUICK_SECONDS 2e-5

enum {
    /* One message in the receiver's hands, and one ready for it. */
    DENSE_CREDITS = 2,
    /* Batches of events are small and quickly done, so that a longer queue saves wake-ups. */
    EVENT_CREDITS = 4,
    /* Gradients are many times the size of their spikes. */
    GRADIENT_CREDITS = 1,
    /* To a quick receiver, a message costs only a part of a credit for each PART_BYTES. */
    PARTS_OF_CREDIT = 64,
    PART_BYTES = 128 << 10,
    /* Markers that a dropping edge sends without credit, before it waits after all. */
    MAX_OVERDRAFT = 1 << 16,
};

bool edge_open(Edge *edge, Host *host, int index, bool upper, LoomError *error)
{
    const PlanEdge *planned = &host->plan->edges[index];
    int peer = host->layout.process[upper ? planned->to : planned->from];
    *edge = (Edge){.host = host,
                   .own = &host->plan->nodes[upper ? planned->from : planned->to],
                   .peer = &host->plan->nodes[upper ? planned->to : planned->from],
                   .index = index,
                   .upper = upper,
                   .port = upper ? planned->from_port : planned->to_port,
                   .slack = layout_slack(&host->layout, host->plan, planned)};
    edge->pool = buffer_pool_new(error);
    edge->wire.socket = edge->pool ? socket_new(host->context, ZMQ_PAIR, error) : NULL;
    return edge->wire.socket && host_attach(host, edge->wire.socket, peer, index, !upper, error);
}

void edge_close(Edge *edge)
{
    socket_close(edge->wire.socket);
    buffer_pool_close(edge->pool);
}

/* ---- Agreeing on its terms ---- */

static int peer_process(const Edge *edge)
{
    return edge->host->layout.process[edge->peer - edge->host->plan->nodes];
}

static bool open_lane(Edge *edge, uint64_t *ticket, LoomError *error)
{
    Host *host = edge->host;
    bool local = peer_process(edge) == host->briefing.process;
    if (!local && !host_shares_memory(host))
        return true;
    bool opened = edge->upper
                      ? lane_make(&edge->lane, &host->lanes, local, ticket, error)
                      : !*ticket || lane_join(&edge->lane, &host->lanes, local, *ticket, error);
    if (edge_shares_memory(edge))
        buffer_pool_share(edge->pool, host->lanes.memory);
    return opened;
}

static bool prepare(Edge *edge, Terms *terms, LoomError *error)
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
    edge->credit = (credits + edge->slack) * PARTS_OF_CREDIT;
    return open_lane(edge, &terms->lane, error);
}

bool edge_announce(Edge *edge, const LoomStream *stream, Terms terms, LoomError *error)
{
    edge->stream = *stream;
    Envelope envelope = {.type = WIRE_STREAM, .terms = terms};
    return prepare(edge, &envelope.terms, error) &&
           wire_send(&edge->wire, envelope, stream, sizeof *stream, error);
}

bool edge_await_stream(Edge *edge, LoomError *error)
{
    Envelope envelope;
    return wire_receive(&edge->wire, &envelope, error) &&
           wire_take_stream(&edge->wire, &envelope, &edge->stream, error) &&
           prepare(edge, &envelope.terms, error);
}

/* ---- Packets, by the lane or the wire ---- */

static bool refuse(int type, LoomError *error)
{
    return loom_fail(error, "a packet of type %d came out of turn", type);
}

/* What this end's messages are. */
static const LoomStream *sent_stream(const Edge *edge)
{
    return edge->upper ? &edge->stream : &edge->gradient;
}

/* `message` may be NULL. */
static bool send_packet(Edge *edge, Envelope envelope, const LoomMessage *message, LoomError *error)
{
    if (lane_send(&edge->lane, &edge->wire, envelope, message))
        return true;
    bool sent = message ? wire_send_in(&edge->wire, envelope, sent_stream(edge), message, error)
                        : wire_send(&edge->wire, envelope, NULL, 0, error);
    lane_ring_bell(&edge->lane);
    return sent;
}

/* What a node only passes on may lie in its process's own memory. One copy beats the socket. */
static bool send_message(Edge *edge, const LoomMessage *message, uint16_t price, LoomError *error)
{
    Envelope envelope = {.type = edge->upper ? WIRE_MESSAGE : WIRE_GRADIENT,
                         .price = price,
                         .header = message->header};
    const LoomStream *stream = sent_stream(edge);
    if (!edge_shares_memory(edge) || !message->data || message_place(message))
        return send_packet(edge, envelope, message, error);
    LoomMessage copy = {.header = message->header};
    if (!message_allocate(edge->pool, message_bytes(stream, copy.header.count), &copy, error))
        return false;
    if (stream->kind == LOOM_EVENTS) {
        LoomEvents events = loom_events(message);
        events_copy(loom_events(&copy), 0, &events, 0, events.count);
    } else {
        memcpy(copy.data, message->data, copy.bytes);
    }
    bool sent = send_packet(edge, envelope, &copy, error);
    loom_message_drop(&copy);
    return sent;
}

/* Whether or not it fails, `message` is the caller's to drop. */
static bool receive_packet(Edge *edge, Envelope *envelope, LoomMessage *message, LoomError *error)
{
    Lane *lane = &edge->lane;
    *message = (LoomMessage){0};
    if (lane->inward && !lane_await(lane, &edge->wire, error))
        return false;
    bool by_lane = lane->inward && lane_has_next(lane, &edge->wire);
    if (!(by_lane ? lane_take(lane, &edge->wire, envelope, message, error)
                  : wire_receive(&edge->wire, envelope, error)))
        return false;
    if (envelope->type != (edge->upper ? WIRE_GRADIENT : WIRE_MESSAGE))
        return true;
    message->header = envelope->header;
    return by_lane ||
           wire_take_message(&edge->wire, envelope, edge->upper ? &edge->gradient : &edge->stream,
                             edge->pool, message, error);
}

/* ---- Credit ---- */

/*
 * A long queue spares a quick receiver, and its sender, a wake-up for each message. But a queue is
 * delay to a live stream, and in training it is steps that an interrupt must wait for.
 */
static uint16_t price_of(const Edge *edge, const LoomHeader *header)
{
    if (edge->live)
        return header->flags & LOOM_BLANK ? 1 : PARTS_OF_CREDIT;
    if (!edge->quick || edge->host->plan->train)
        return PARTS_OF_CREDIT;
    size_t parts = DIVIDE_UP(message_bytes(&edge->stream, header->count), PART_BYTES);
    return (uint16_t)MIN(MAX(parts, 1), PARTS_OF_CREDIT);
}

/* To learn whether this end is quick, a message that completes a credit is timed, unless blank. */
static void note_debt(Edge *edge, const Envelope *envelope)
{
    edge->owed += MIN(MAX(envelope->price, 1), PARTS_OF_CREDIT);
    bool timed = edge->owed >= PARTS_OF_CREDIT && !(envelope->header.flags & LOOM_BLANK);
    edge->held_since = timed ? clock_seconds() : 0;
}

/* Less than a whole credit is held back, so the sender is never worse off than with whole ones. */
bool edge_give_credit(Edge *edge, LoomError *error)
{
    if (edge->owed < PARTS_OF_CREDIT)
        return true;
    if (edge->held_since != 0)
        edge->quick = clock_seconds() - edge->held_since < QUICK_SECONDS;
    Envelope envelope = {.type = WIRE_CREDIT, .credit = {edge->owed, edge->quick}};
    edge->owed = 0;
    return send_packet(edge, envelope, NULL, error);
}

static bool add_credit(Edge *edge, const Envelope *envelope, LoomError *error)
{
    int64_t parts = envelope->credit.parts;
    if (parts < PARTS_OF_CREDIT || parts >= 2 * (int64_t)PARTS_OF_CREDIT)
        return loom_fail(error, "a credit of %" PRId64 " parts came", parts);
    edge->credit += parts;
    edge->quick = envelope->credit.quick;
    return true;
}

/* Credits are read only when they are needed. A sender that waits can get nothing else. */
static bool receive_credit(Edge *edge, LoomError *error)
{
    Envelope envelope;
    LoomMessage unexpected;
    bool received = receive_packet(edge, &envelope, &unexpected, error);
    loom_message_drop(&unexpected);
    return received && (envelope.type == WIRE_CREDIT ? add_credit(edge, &envelope, error)
                                                     : refuse(envelope.type, error));
}

/* ---- Sending ---- */

static bool send_above(Edge *edge, int64_t least_credit, const LoomMessage *message,
                       LoomError *error)
{
    while (edge->credit <= least_credit)
        if (!receive_credit(edge, error))
            return false;
    uint16_t price = price_of(edge, &message->header);
    edge->credit -= price;
    return send_message(edge, message, price, error);
}

bool edge_send(Edge *edge, const LoomMessage *message, LoomError *error)
{
    return send_above(edge, 0, message, error);
}

bool edge_offer(Edge *edge, const LoomMessage *message, bool *dropped, LoomError *error)
{
    if (!edge->live || !edge->host->plan->edges[edge->index].drops)
        return edge_send(edge, message, error);
    while (edge->lane.inward ? lane_has_packet(&edge->lane) : wire_has_packet(&edge->wire))
        if (!receive_credit(edge, error))
            return false;
    if (edge->credit > 0 || message->header.flags & LOOM_BLANK)
        return send_above(edge, -MAX_OVERDRAFT, message, error);
    *dropped = true;
    LoomMessage marker = marker_for(message->header);
    return send_above(edge, -MAX_OVERDRAFT, &marker, error);
}

bool edge_send_round(Edge *edge, Round round, LoomError *error)
{
    return send_packet(edge, (Envelope){.type = WIRE_ROUND, .round = round}, NULL, error);
}

bool edge_send_end(Edge *edge, LoomError *error)
{
    return send_packet(edge, (Envelope){.type = WIRE_END}, NULL, error);
}

/* ---- Receiving ---- */

static bool receive_past_credits(Edge *edge, Arrival *arrival, LoomError *error)
{
    Envelope envelope;
    *arrival = (Arrival){0};
    do {
        if (!receive_packet(edge, &envelope, &arrival->message, error))
            return false;
    } while (envelope.type == WIRE_CREDIT && add_credit(edge, &envelope, error));
    if (envelope.type == WIRE_MESSAGE || envelope.type == WIRE_GRADIENT)
        note_debt(edge, &envelope);
    arrival->type = envelope.type;
    arrival->round = envelope.round;
    return envelope.type != WIRE_CREDIT;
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
        return edge_send_end(edge, error);
    return type == WIRE_MESSAGE || type == WIRE_ROUND || refuse(type, error);
}
