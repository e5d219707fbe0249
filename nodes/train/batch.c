/* Regroups a step's samples, which come one after another, into one batch for each window. */
#include <evloom/node.h>

#include <stdlib.h>
#include <string.h>

#include "../common/gradients.h"
#include "../common/sending.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/message.h"

enum {
    SAMPLES,
    LABELS,
    TARGETS,
    PORTS,
};

typedef struct {
    size_t sequence, sample_bytes;
    bool has_targets;
    Held held;
    Workspace gradient; /* of the batch */
    size_t owed;        /* its samples that have not had theirs */
} Batch;

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)error;
    Batch *self = state;
    self->sequence = (size_t)MAX(inputs->sequence, 1);
    self->sample_bytes = message_bytes(inputs, 1);
    self->has_targets = inputs[TARGETS].channels;
    memcpy(outputs, inputs, PORTS * sizeof *inputs);
    return true;
}

static const LoomMessage *held_at(const Batch *self, size_t sample, size_t window)
{
    return &self->held.items[(sample * self->sequence + window) * PORTS];
}

static bool send_stacked(const Batch *self, LoomNode *node, int port, const LoomHeader *header,
                         size_t count, size_t window, LoomError *error)
{
    LoomMessage message;
    if (!loom_message_new(node, port, header, (int64_t)count, &message, error))
        return false;
    size_t bytes = message.bytes / MAX(count, 1);
    for (size_t sample = 0; sample < count; sample++)
        memcpy((char *)message.data + sample * bytes, held_at(self, sample, window)[port].data,
               bytes);
    return loom_send(node, port, &message, error);
}

static bool send_window(const Batch *self, LoomNode *node, size_t count, size_t window,
                        LoomError *error)
{
    /* The last sample's flags say where the step ends. */
    LoomHeader header = held_at(self, count - 1, window)->header;
    int64_t box_count = 0;
    for (size_t sample = 0; sample < count; sample++) {
        const LoomMessage *inputs = held_at(self, sample, window);
        header.flags &= inputs->header.flags | ~(uint32_t)LOOM_SILENT;
        box_count += inputs[LABELS].header.count;
    }
    LoomMessage message;
    if (!send_stacked(self, node, SAMPLES, &header, count, window, error) ||
        !loom_message_new(node, LABELS, &header, box_count, &message, error))
        return false;
    LoomBox *boxes = message.data;
    for (size_t sample = 0; sample < count; sample++)
        boxes =
            boxes_copy(boxes, boxes_of(&held_at(self, sample, window)[LABELS]), (int32_t)sample);
    return loom_send(node, LABELS, &message, error) &&
           (!self->has_targets || send_stacked(self, node, TARGETS, &header, count, window, error));
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Batch *self = state;
    if (!(inputs->header.flags & LOOM_TRAINING))
        return pass_on(node, inputs, self->has_targets ? PORTS : TARGETS, error);
    if (inputs->header.count != 1)
        return loom_fail(error, "its input is already a batch");
    if (!hold_inputs(&self->held, inputs, PORTS, error))
        return false;
    if (!(inputs->header.flags & LOOM_STEP_END))
        return true;
    size_t windows = self->held.count / PORTS;
    if (windows % self->sequence)
        return loom_fail(error, "%zu windows do not make samples of %zu", windows, self->sequence);
    for (size_t window = 0; window < self->sequence; window++)
        if (!send_window(self, node, windows / self->sequence, window, error))
            return false;
    release_held(&self->held);
    return true;
}

/* The step's last call sent the batch. It is revisited first, and gets all the gradient. */
static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    Batch *self = state;
    size_t sent = (size_t)pass->outputs[SAMPLES].header.count, bytes = sent * self->sample_bytes;
    if (sent) {
        if (!gradient_kept(pass, SAMPLES, bytes, &self->gradient, error))
            return false;
        self->owed = sent;
    }
    if (!self->owed)
        return loom_fail(error, "a step ended without its last sample");
    memcpy(pass->input_gradients[SAMPLES],
           (char *)self->gradient.data + --self->owed * self->sample_bytes, self->sample_bytes);
    return true;
}

static void stop(void *state)
{
    Batch *self = state;
    release_held(&self->held);
    free(self->gradient.data);
}

static const LoomPort ports[] = {
    {.name = "samples", .kinds = LOOM_COUNTS | LOOM_TENSOR | LOOM_FRAME, .about = "dense windows"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "their labels"},
    {.name = "targets",
     .kinds = LOOM_TENSOR,
     .about = "what a teacher made of them",
     .optional = true},
    {0},
};

LOOM_NODE(batch, Batch,
          .about = "Makes a training step's samples into batches; all else passes one by one.",
          .inputs = ports, .outputs = ports, .traits = LOOM_UNCUTS | LOOM_CUTS_WINDOWS,
          .start = start, .process = process, .backward = backward, .stop = stop);
