/* Hands messages to the Python program that started this run, and that holds its standard input. */
#include <unistd.h>

#include "runtime/link.h"

enum {
    CREDITS = 4
};

typedef struct {
    const char *address;
    Link link;
    LoomStream stream;
    int unanswered;
} PythonSink;

static const LoomOption options[] = {
    LOOM_TEXT(PythonSink, address, "address", NULL, "where the program has bound its socket"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    PythonSink *self = state;
    self->stream = *input;
    return link_open(&self->link, self->address, STDIN_FILENO, error) &&
           wire_send(&self->link.wire, (Envelope){.type = WIRE_STREAM}, input, sizeof *input,
                     error);
}

static bool await_credits(PythonSink *self, int unanswered, LoomError *error)
{
    for (; self->unanswered > unanswered; self->unanswered--)
        if (!link_expect(&self->link, WIRE_CREDIT, error))
            return false;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    PythonSink *self = state;
    self->unanswered++;
    return wire_send_message(&self->link.wire, WIRE_MESSAGE, &self->stream, input, error) &&
           await_credits(self, CREDITS - 1, error);
}

/* Closing a socket can lose its last messages, so each must have been answered. */
static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return await_credits(state, 0, error);
}

static void stop(void *state)
{
    link_close(&((PythonSink *)state)->link);
}

static const LoomPort inputs[] = {
    {.name = "data",
     .kinds = LOOM_EVENTS | LOOM_COUNTS | LOOM_SPIKES | LOOM_TENSOR | LOOM_BOXES | LOOM_FRAME,
     .about = "any stream"},
    {0},
};

LOOM_NODE(python_sink, PythonSink,
          .about = "Hands a stream to Python; evloom.stream() puts it in a graph.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
