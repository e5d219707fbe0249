/* A source of one training step whose histograms and labels come from files, as they are. */
#include <evloom/node.h>

#include <stdio.h>
#include <string.h>

enum {
    WIDTH = 96,
    HEIGHT = 64,
    BINS = 10,
    SAMPLES = 2,
    MOST_BOXES = 16,
    UNLABELLED = -1
};

typedef struct {
    const char *counts_path, *labels_path;
    int64_t windows, window;
} Batches;

static const LoomOption options[] = {
    LOOM_INPUT(Batches, counts_path, "counts", NULL, "the data of every window's message"),
    LOOM_INPUT(Batches, labels_path, "labels", NULL, "the LoomBoxes of the last window"),
    LOOM_INTEGER(Batches, windows, "windows", "1", "in the sequence"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)state, (void)node, (void)inputs, (void)error;
    outputs[0] = (LoomStream){LOOM_COUNTS, {WIDTH, HEIGHT},   WIDTH, HEIGHT, 2, BINS,
                              .stride = 1, .window_us = 50000};
    outputs[1] = outputs[0];
    outputs[1].kind = LOOM_BOXES;
    return true;
}

static size_t read_at(const char *path, size_t offset, LoomMessage *message)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    size_t bytes =
        fseek(file, (long)offset, SEEK_SET) ? 0 : fread(message->data, 1, message->bytes, file);
    fclose(file);
    return bytes;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    Batches *self = state;
    int64_t window = self->window++ % self->windows;
    bool last = window + 1 == self->windows;
    LoomHeader header = {.window = window,
                         .windows = 1,
                         .to_sensor = {1, 1, 0, 0},
                         .flags = (window ? 0 : LOOM_RESET) | (last ? LOOM_STEP_END : 0)};
    LoomMessage message;
    if (!loom_message_new(node, 0, &header, SAMPLES, &message, error))
        return false;
    read_at(self->counts_path, (size_t)window * message.bytes, &message);
    if (!loom_send(node, 0, &message, error) ||
        !loom_message_new(node, 1, &header, MOST_BOXES, &message, error))
        return false;
    message.header.count =
        last ? (int64_t)(read_at(self->labels_path, 0, &message) / sizeof(LoomBox)) : SAMPLES;
    for (int sample = 0; !last && sample < SAMPLES; sample++)
        ((LoomBox *)message.data)[sample] = (LoomBox){.class_id = UNLABELLED, .sample = sample};
    return loom_send(node, 1, &message, error);
}

static const LoomPort outputs[] = {{"counts", LOOM_COUNTS, .about = "two samples"},
                                   {"labels", LOOM_BOXES, .about = "of both"},
                                   {0}};

LOOM_NODE(probe_batches, Batches, .about = "One step from files.", .outputs = outputs,
          .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start, .process = process);

static bool start_target(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *streams,
                         LoomError *error)
{
    (void)state, (void)node, (void)inputs, (void)error;
    streams->channels = 4;
    streams->bins = 1;
    return true;
}

static bool send_target(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)state;
    LoomMessage target = {.header = inputs->header};
    if (!(target.header.flags & LOOM_STEP_END))
        target.header.flags |= LOOM_BLANK;
    else if (loom_message_new(node, 0, &inputs->header, inputs->header.count, &target, error))
        memset(target.data, 0, target.bytes);
    else
        return false;
    return loom_send(node, 0, &target, error);
}

static const LoomPort counts[] = {{"counts", LOOM_COUNTS, .about = "for their size"}, {0}};
static const LoomPort targets[] = {{"target", LOOM_TENSOR, .about = "four channels of zeros"}, {0}};

LOOM_NODE(late_target, char, .about = "A target for a step's last window, and blanks before it.",
          .inputs = counts, .outputs = targets, .start = start_target, .process = send_target);
