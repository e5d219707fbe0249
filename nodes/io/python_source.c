/* Events from the Python program that started this run, and that holds its standard input. */
#include <unistd.h>

#include "runtime/link.h"

typedef struct {
    const char *address;
    Link link;
    LoomStream stream;
    BufferPool *pool;
} PythonSource;

static const LoomOption options[] = {
    LOOM_TEXT(PythonSource, address, "address", NULL, "where the program has bound its socket"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *output,
                  LoomError *error)
{
    (void)node;
    (void)inputs;
    PythonSource *self = state;
    Envelope envelope;
    self->pool = buffer_pool_new(error);
    if (!self->pool || !link_open(&self->link, self->address, STDIN_FILENO, error) ||
        !link_receive(&self->link, &envelope, error) ||
        !wire_take_stream(&self->link.wire, &envelope, &self->stream, error))
        return false;
    if (self->stream.kind != LOOM_EVENTS || !self->stream.width || !self->stream.height)
        return loom_fail(error, "expected a stream of events with a sensor's size");
    *output = self->stream;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    PythonSource *self = state;
    Wire *wire = &self->link.wire;
    Envelope envelope;
    if (!link_receive(&self->link, &envelope, error) && !self->link.interrupted)
        return false;
    if (self->link.interrupted || envelope.type == WIRE_END) {
        loom_end(node);
        return true;
    }
    if (envelope.type != WIRE_MESSAGE)
        return loom_fail(error, "a packet of type %d came out of turn", envelope.type);
    LoomMessage message;
    return wire_take_message(wire, &envelope, &self->stream, self->pool, &message, error) &&
           loom_send(node, 0, &message, error) &&
           wire_send(wire, (Envelope){.type = WIRE_CREDIT}, NULL, 0, error);
}

static void stop(void *state)
{
    PythonSource *self = state;
    link_close(&self->link);
    buffer_pool_close(self->pool);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "as the program gives them"},
    {0},
};

LOOM_NODE(python_source, PythonSource,
          .about = "Takes events from Python; evloom.stream() puts it in a graph.",
          .outputs = outputs, .options = options, .start = start, .process = process, .stop = stop);
