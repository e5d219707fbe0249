/* For tests of augmentations: a loss that prints a line for each sample that reaches it. */
#include <evloom/node.h>

#include <stdio.h>

typedef struct {
    const char *path;
    FILE *file;
} Probe;

static const LoomOption options[] = {LOOM_OUTPUT(Probe, path, "path", NULL, "for the lines"), {0}};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs, (void)outputs;
    Probe *self = state;
    LoomParameterSpec unused = {.name = "unused", .shape = {1, {1}}};
    self->file = fopen(self->path, "w");
    return self->file && loom_parameter(node, &unused, error);
}

/* Whether it trains, its number, its class, and the sum of its events' x. */
static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)error;
    LoomEvents events = loom_events(inputs);
    long sum = 0;
    for (size_t i = 0; i < events.count; i++)
        sum += events.x[i];
    fprintf(((Probe *)state)->file, "%d %ld %d %ld\n", (inputs->header.flags & LOOM_TRAINING) != 0,
            (long)inputs->header.sample, ((const LoomBox *)inputs[1].data)->class_id, sum);
    loom_loss(node, 1);
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)state, (void)node, (void)pass, (void)error;
    return true;
}

static void stop(void *state)
{
    if (((Probe *)state)->file)
        fclose(((Probe *)state)->file);
}

static const LoomPort inputs[] = {{"events", LOOM_EVENTS, .about = "samples"},
                                  {"labels", LOOM_BOXES, .about = "their classes"},
                                  {0}};

LOOM_NODE(sample_probe, Probe, .about = "Lists samples.", .inputs = inputs, .options = options,
          .traits = LOOM_LOSS, .start = start, .process = process, .backward = backward,
          .stop = stop);
