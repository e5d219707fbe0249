/* A source and a loss that cost next to nothing, for testing and timing networks between them. */
#include <evloom/node.h>

#include <time.h>

typedef struct {
    LoomSensor size;
    int64_t channels, second, batch, messages;
    bool learns, flat;
    LoomParameter *gain;
    LoomMessage made[2];
    int64_t sent;
} Source;

static const LoomOption source_options[] = {
    LOOM_SIZE(Source, size, "size", NULL, "of a sample"),
    LOOM_INTEGER(Source, channels, "channels", "3", "of the first output"),
    LOOM_INTEGER(Source, second, "second", "3", "channels of the second output"),
    LOOM_SWITCH(Source, flat, "flat", "false", "the second output has one pixel"),
    LOOM_INTEGER(Source, batch, "batch", "1", "samples in a message"),
    LOOM_INTEGER(Source, messages, "messages", "1", "to send, unless the graph trains"),
    LOOM_SWITCH(Source, learns, "learns", "false", "ask for gradients, as a trained input would"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    Source *self = state;
    outputs[0] = (LoomStream){
        LOOM_TENSOR, self->size,    self->size.width, self->size.height, (int32_t)self->channels,
        .stride = 1, .window_us = 1};
    outputs[1] = outputs[0];
    outputs[1].channels = (int32_t)self->second;
    if (self->flat)
        outputs[1].width = outputs[1].height = 1;
    LoomParameterSpec gain = {"gain", {1, {1}}, .centre = 1};
    return !self->learns || (self->gain = loom_parameter(node, &gain, error));
}

static bool send_batch(Source *self, LoomNode *node, int port, LoomError *error)
{
    LoomMessage *made = &self->made[port];
    LoomHeader header = {.windows = 1, .to_sensor = {1, 1, 0, 0}, .flags = LOOM_STEP_END};
    if (!made->data) {
        if (!loom_message_new(node, port, &header, self->batch, made, error))
            return false;
        for (size_t i = 0; i < made->bytes / sizeof(float); i++)
            ((float *)made->data)[i] = (float)loom_uniform((uint64_t)port + 1, i);
    }
    LoomMessage message = loom_message_keep(made);
    message.header.window = self->sent;
    return loom_send(node, port, &message, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    Source *self = state;
    if (!send_batch(self, node, 0, error) ||
        (loom_wanted(node, 1) && !send_batch(self, node, 1, error)))
        return false;
    if (++self->sent == self->messages && !loom_round(node).steps)
        loom_end(node);
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    (void)error;
    const Source *self = state;
    self->gain->gradient[0] = pass->output_gradients[0][0];
    return true;
}

static void stop(void *state)
{
    for (int port = 0; port < 2; port++)
        loom_message_drop(&((Source *)state)->made[port]);
}

static const LoomPort features[] = {{"features", LOOM_TENSOR, .about = "loom_uniform(1, index)"},
                                    {"second", LOOM_TENSOR, .about = "loom_uniform(2, index)"},
                                    {0}};

LOOM_NODE(seeded_batches, Source, .about = "Sends one batch over and over.", .outputs = features,
          .options = source_options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .backward = backward, .stop = stop);

typedef struct {
    double first, last, shortest;
    int64_t steps;
} Loss;

static float difference(const LoomMessage *inputs, size_t at)
{
    return ((const float *)inputs[0].data)[at] -
           (inputs[1].data ? ((const float *)inputs[1].data)[at] : 1);
}

static bool add_loss(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)error;
    Loss *self = state;
    size_t count = inputs->bytes / sizeof(float);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += difference(inputs, i) * difference(inputs, i);
    loom_loss(node, sum / (double)count);
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec * 1e-9;
    if (self->shortest == 0 || now - self->last < self->shortest)
        self->shortest = now - self->last;
    self->last = now;
    if (self->steps)
        loom_metric(node, "mean_step", (now - self->first) / (double)self->steps);
    else
        self->first = now;
    self->steps++;
    loom_metric(node, "shortest_step", self->shortest);
    return true;
}

static bool begin_gradient(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)state;
    (void)node;
    (void)error;
    size_t count = pass->inputs->bytes / sizeof(float);
    float factor = 2 / (float)count;
    for (size_t i = 0; i < count; i++)
        pass->input_gradients[0][i] = factor * difference(pass->inputs, i);
    return true;
}

static const LoomPort loss_inputs[] = {{"features", LOOM_TENSOR, .about = "that learn"},
                                       {"target", LOOM_TENSOR, "constant; otherwise all 1", true},
                                       {0}};

LOOM_NODE(squared_error, Loss, .about = "The mean squared error. It also times the steps.",
          .inputs = loss_inputs, .traits = LOOM_LOSS, .process = add_loss,
          .backward = begin_gradient);
