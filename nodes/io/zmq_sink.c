/* Hands messages to another program, over ZeroMQ. */
#include "graph/catalog.h"
#include "runtime/live/external_peer.h"

typedef struct {
    PeerOptions peering;
    ExternalPeer peer;
    LoomStream stream;
    int unanswered;
} ZmqSink;

static const LoomOption options[] = {PEER_OPTIONS(ZmqSink), {0}};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    ZmqSink *self = state;
    self->stream = *input;
    return peer_open(&self->peer, node, &self->peering, -1, error);
}

/* The program is first awaited here and not in `start`, so that `check` does without it. */
static bool prepare_to_send(ZmqSink *self, LoomNode *node, LoomError *error)
{
    Envelope stream = {.type = WIRE_STREAM, .terms.live = loom_is_live(node)};
    return peer_await(&self->peer, error) &&
           (self->peer.wire.sent ||
            wire_send(&self->peer.wire, stream, &self->stream, WIRE_PLAIN_STREAM_BYTES, error));
}

static bool await_credits(ZmqSink *self, int unanswered, LoomError *error)
{
    for (; self->unanswered > unanswered; self->unanswered--)
        if (!peer_expect(&self->peer, WIRE_CREDIT, error))
            return false;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    ZmqSink *self = state;
    self->unanswered++;
    return prepare_to_send(self, node, error) &&
           wire_send_message(&self->peer.wire, WIRE_MESSAGE, &self->stream, input, error) &&
           await_credits(self, WIRE_SLOTS - 1, error);
}

/* Closing a socket can lose its last packets, so the program must answer each, or leave. */
static bool finish(void *state, LoomNode *node, LoomError *error)
{
    ZmqSink *self = state;
    if (!await_credits(self, 0, error))
        return false;
    return (prepare_to_send(self, node, error) &&
            wire_send(&self->peer.wire, (Envelope){.type = WIRE_END}, NULL, 0, error) &&
            peer_expect(&self->peer, WIRE_END, error)) ||
           (self->peer.gone && !self->peering.parent);
}

static void stop(void *state)
{
    peer_close(&((ZmqSink *)state)->peer);
}

static const LoomPort inputs[] = {
    {.name = "data", .kinds = ANY_KIND, .about = "any stream"},
    {0},
};

LOOM_NODE(zmq_sink, ZmqSink, .about = "Hands a stream to another program, over ZeroMQ.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
