/* Events that the program around the graph pushes. */
#include "base/numbers.h"
#include "data/message.h"
#include "runtime/embedding.h"

typedef struct {
    LoomEmbedding *embedding;
    int64_t sent;
} ProgramSource;

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *output,
                  LoomError *error)
{
    (void)inputs;
    ProgramSource *self = state;
    if (!(self->embedding = embedding_of(node, error)))
        return false;
    LoomSensor sensor = embedding_sensor(self->embedding);
    *output = (LoomStream){LOOM_EVENTS, sensor, .width = sensor.width, .height = sensor.height};
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    ProgramSource *self = state;
    const LoomEvents *events = embedding_await(self->embedding);
    if (!events) {
        loom_end(node);
        return true;
    }
    LoomHeader header = {.t_start = events->t[0],
                         .t_end = events->t[0],
                         .window = self->sent,
                         .windows = 1,
                         .to_sensor = {.scale_x = 1, .scale_y = 1},
                         .flags = self->sent ? 0 : LOOM_RESET};
    for (size_t i = 0; i < events->count; i++)
        header.t_end = MAX(header.t_end, events->t[i] + 1);
    LoomMessage message;
    if (!loom_message_new(node, 0, &header, (int64_t)events->count, &message, error))
        return false;
    events_copy(loom_events(&message), 0, events, 0, events->count);
    embedding_release(self->embedding);
    self->sent++;
    return loom_send(node, 0, &message, error);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a message for each push"},
    {0},
};

LOOM_NODE(program_source, ProgramSource,
          .about = "Takes the events that a C program pushes into a graph that it embeds.",
          .outputs = outputs, .start = start, .process = process);
