/* Hands messages to another program, over ZeroMQ. */
#include "graph/catalog.h"
#include "runtime/link.h"

typedef struct {
    LinkOptions linking;
    Link link;
    LoomStream stream;
    int unanswered;
} ZmqSink;

static const LoomOption options[] = {LINK_OPTIONS(ZmqSink), {0}};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    ZmqSink *self = state;
    self->stream = *input;
    return link_open(&self->link, node, &self->linking, -1, error);
}

/* The program is first awaited here and not in `start`, so that `check` does without it. */
static bool prepare_to_send(ZmqSink *self, LoomNode *node, LoomError *error)
{
    Envelope stream = {.type = WIRE_STREAM, .terms.live = loom_is_live(node)};
    return link_await_program(&self->link, error) &&
           (self->link.wire.sent ||
            wire_send(&self->link.wire, stream, &self->stream, WIRE_PLAIN_STREAM_BYTES, error));
}

static bool await_credits(ZmqSink *self, int unanswered, LoomError *error)
{
    for (; self->unanswered > unanswered; self->unanswered--)
        if (!link_expect(&self->link, WIRE_CREDIT, error))
            return false;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    ZmqSink *self = state;
    self->unanswered++;
    return prepare_to_send(self, node, error) &&
           wire_send_message(&self->link.wire, WIRE_MESSAGE, &self->stream, input, error) &&
           await_credits(self, WIRE_SLOTS - 1, error);
}

/* Closing a socket can lose its last packets, so the program must answer each, or leave. */
static bool finish(void *state, LoomNode *node, LoomError *error)
{
    ZmqSink *self = state;
    if (!await_credits(self, 0, error))
        return false;
    return (prepare_to_send(self, node, error) &&
            wire_send(&self->link.wire, (Envelope){.type = WIRE_END}, NULL, 0, error) &&
            link_expect(&self->link, WIRE_END, error)) ||
           (self->link.gone && !self->linking.parent);
}

static void stop(void *state)
{
    link_close(&((ZmqSink *)state)->link);
}

static const LoomPort inputs[] = {
    {.name = "data", .kinds = ANY_KIND, .about = "any stream"},
    {0},
};

LOOM_NODE(zmq_sink, ZmqSink, .about = "Hands a stream to another program, over ZeroMQ.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
