/* Hands messages to the program around the graph. */
#include "graph/catalog.h"
#include "runtime/embedding.h"

typedef struct {
    const LoomEmbedding *embedding;
    LoomStream stream;
} ProgramSink;

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    ProgramSink *self = state;
    self->stream = *input;
    return (self->embedding = embedding_of(node, error));
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)error;
    ProgramSink *self = state;
    embedding_deliver(self->embedding, node, &self->stream, input);
    return true;
}

static const LoomPort inputs[] = {
    {.name = "messages", .kinds = ANY_KIND, .about = "of any kind"},
    {0},
};

LOOM_NODE(program_sink, ProgramSink,
          .about = "Gives each message to the C program that embeds the graph.", .inputs = inputs,
          .traits = LOOM_SEES_BLANKS, .start = start, .process = process);
