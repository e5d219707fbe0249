#include "runtime/edge.h"

#include <zmq.h>

enum {
    /* One message in the receiver's hands, and one ready for it. */
    DENSE_CREDITS = 2,
    /* Batches of events are small and quickly done, so that a longer queue saves wake-ups. */
    EVENT_CREDITS = 4,
    /* Gradients are many times the size of their spikes. */
    GRADIENT_CREDITS = 1,
};

bool edge_open(Edge *edge, const Host *host, int index, bool upper, LoomError *error)
{
    const PlanEdge *planned = &host->plan->edges[index];
    int peer = host->layout.process[upper ? planned->to : planned->from];
    *edge = (Edge){.wire.local = peer == host->briefing.process,
                   .index = index,
                   .upper = upper,
                   .port = upper ? planned->from_port : planned->to_port,
                   .slack = layout_slack(&host->layout, planned)};
    edge->pool = buffer_pool_new(error);
    edge->wire.socket = edge->pool ? socket_new(host->context, ZMQ_PAIR, error) : NULL;
    Address address = host_address(host, peer, "edge", index);
    return edge->wire.socket &&
           (upper ? socket_connect : socket_bind)(edge->wire.socket, address, error);
}

void edge_close(Edge *edge)
{
    socket_close(edge->wire.socket);
    buffer_pool_close(edge->pool);
}

static void prepare(Edge *edge, bool wants_gradients)
{
    const LoomStream *stream = &edge->stream;
    edge->carries_gradients = wants_gradients && stream->kind & (LOOM_TENSOR | LOOM_SPIKES);
    edge->gradient = *stream;
    edge->gradient.kind = LOOM_TENSOR;
    if (stream->kind == LOOM_SPIKES)
        edge->gradient.channels *= stream->bins;
    edge->credits = edge->slack + (!edge->upper                  ? GRADIENT_CREDITS
                                   : stream->kind == LOOM_EVENTS ? EVENT_CREDITS
                                                                 : DENSE_CREDITS);
}

bool edge_announce(Edge *edge, const LoomStream *stream, bool wants_gradients, LoomError *error)
{
    edge->stream = *stream;
    prepare(edge, wants_gradients);
    Envelope envelope = {.type = WIRE_STREAM, .wants_gradients = edge->carries_gradients};
    return wire_send(&edge->wire, envelope, stream, sizeof *stream, error);
}

bool edge_await_stream(Edge *edge, LoomError *error)
{
    Envelope envelope;
    if (!wire_receive(&edge->wire, &envelope, error) ||
        !wire_take_stream(&edge->wire, &envelope, &edge->stream, error))
        return false;
    prepare(edge, envelope.wants_gradients);
    return true;
}

static bool refuse(const Envelope *envelope, LoomError *error)
{
    return loom_fail(error, "a packet of type %d came out of turn", envelope->type);
}

bool edge_send(Edge *edge, const LoomMessage *message, LoomError *error)
{
    /* Credits wait in the socket until they are needed. Nothing else can be ahead of them. */
    if (edge->credits > 0) {
        edge->credits--;
    } else {
        Envelope envelope;
        if (!wire_receive(&edge->wire, &envelope, error))
            return false;
        if (envelope.type != WIRE_CREDIT)
            return refuse(&envelope, error);
    }
    return edge->upper
               ? wire_send_message(&edge->wire, WIRE_MESSAGE, &edge->stream, message, error)
               : wire_send_message(&edge->wire, WIRE_GRADIENT, &edge->gradient, message, error);
}

bool edge_send_round(Edge *edge, Round round, LoomError *error)
{
    return wire_send(&edge->wire, (Envelope){.type = WIRE_ROUND, .round = round}, NULL, 0, error);
}

bool edge_send_end(Edge *edge, LoomError *error)
{
    return wire_send(&edge->wire, (Envelope){.type = WIRE_END}, NULL, 0, error);
}

static bool receive_past_credits(Edge *edge, Envelope *envelope, LoomError *error)
{
    while (wire_receive(&edge->wire, envelope, error)) {
        if (envelope->type != WIRE_CREDIT)
            return true;
        edge->credits++;
    }
    return false;
}

bool edge_await_end(Edge *edge, LoomError *error)
{
    Envelope envelope;
    return receive_past_credits(edge, &envelope, error) &&
           (envelope.type == WIRE_END || refuse(&envelope, error));
}

bool edge_receive(Edge *edge, Arrival *arrival, LoomError *error)
{
    Envelope envelope;
    if (!receive_past_credits(edge, &envelope, error))
        return false;
    *arrival = (Arrival){.type = envelope.type};
    if (envelope.type == (edge->upper ? WIRE_GRADIENT : WIRE_MESSAGE))
        return wire_take_message(&edge->wire, &envelope,
                                 edge->upper ? &edge->gradient : &edge->stream, edge->pool,
                                 &arrival->message, error);
    if (edge->upper)
        return refuse(&envelope, error);
    if (envelope.type == WIRE_END)
        return edge_send_end(edge, error);
    arrival->round = envelope.round;
    return envelope.type == WIRE_ROUND || refuse(&envelope, error);
}

bool edge_give_credit(Edge *edge, LoomError *error)
{
    return wire_send(&edge->wire, (Envelope){.type = WIRE_CREDIT}, NULL, 0, error);
}
