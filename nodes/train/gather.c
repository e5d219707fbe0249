/* Makes one batch of the labelled windows of a step, so that the others never reach the head. */
#include <evloom/node.h>

#include <stdlib.h>
#include <string.h>

#include "../common/gradients.h"
#include "../common/sending.h"
#include "base/memory.h"
#include "data/message.h"
#include "data/yolox.h"

enum {
    LABELS = YOLOX_LEVELS,
    VIEW,
    PORTS,
    LEFT_OUT = -1,
};

typedef struct {
    size_t sample_bytes[YOLOX_LEVELS];
    Held held;
    int32_t rows;                      /* labelled samples among the held */
    int64_t box_count;                 /* theirs */
    Workspace gradients[YOLOX_LEVELS]; /* of the gathered batch, while it is dealt back out */
} Gather;

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)error;
    for (int level = 0; level < YOLOX_LEVELS; level++)
        ((Gather *)state)->sample_bytes[level] = message_bytes(&inputs[level], 1);
    memcpy(outputs, inputs, PORTS * sizeof *inputs);
    return true;
}

/* Copies the labelled samples of one held call to the rows from `*row` on. */
static void copy_labelled(const Gather *self, const LoomMessage *inputs, int port, int32_t *row,
                          char **to)
{
    BoxSpan rest = boxes_of(&inputs[LABELS]);
    for (int32_t sample = 0; sample < inputs->header.count; sample++) {
        BoxSpan labels = boxes_take_sample(&rest, sample);
        if (!is_labelled(labels))
            continue;
        if (port == LABELS) {
            *to = (char *)boxes_copy((LoomBox *)*to, labels, (*row)++);
        } else {
            size_t bytes = self->sample_bytes[port];
            *to = mempcpy(*to, (const char *)inputs[port].data + (size_t)sample * bytes, bytes);
        }
    }
}

static bool send_gathered(Gather *self, LoomNode *node, const LoomMessage *last, LoomError *error)
{
    for (int port = 0; port <= LABELS; port++) {
        LoomMessage message;
        if (!loom_message_new(node, port, &last->header,
                              port == LABELS ? self->box_count : self->rows, &message, error))
            return false;
        char *to = message.data;
        int32_t row = 0;
        for (size_t call = 0; call < self->held.count; call += VIEW)
            copy_labelled(self, &self->held.items[call], port, &row, &to);
        if (!loom_send(node, port, &message, error))
            return false;
    }
    release_held(&self->held);
    self->rows = 0;
    self->box_count = 0;
    return !last[VIEW].data || loom_forward(node, VIEW, &last[VIEW], error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Gather *self = state;
    const LoomHeader *header = &inputs->header;
    BoxSpan rest = boxes_of(&inputs[LABELS]);
    if (!(header->flags & LOOM_TRAINING))
        return !is_labelled(rest) || pass_on(node, inputs, inputs[VIEW].data ? PORTS : VIEW, error);

    int32_t *rows = loom_notes(node, (size_t)header->count * sizeof *rows, error);
    if (!rows || !hold_inputs(&self->held, inputs, VIEW, error))
        return false;
    for (int32_t sample = 0; sample < header->count; sample++) {
        BoxSpan labels = boxes_take_sample(&rest, sample);
        rows[sample] = is_labelled(labels) ? self->rows++ : LEFT_OUT;
        self->box_count += is_labelled(labels) ? (int64_t)labels.count : 0;
    }
    if (!(header->flags & LOOM_STEP_END))
        return true;
    return self->rows ? send_gathered(self, node, inputs, error)
                      : loom_fail(error, "no window of this step is labelled");
}

/* The step's last call comes back first, and alone brings gradients. */
static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    Gather *self = state;
    const int32_t *rows = pass->notes;
    for (int level = 0; level < YOLOX_LEVELS; level++) {
        char *to = (char *)pass->input_gradients[level];
        Workspace *kept = &self->gradients[level];
        const LoomMessage *sent = &pass->outputs[level];
        if (to && sent->data && !gradient_kept(pass, level, sent->bytes, kept, error))
            return false;
        size_t bytes = self->sample_bytes[level];
        for (int64_t sample = 0; to && sample < pass->inputs->header.count; sample++, to += bytes)
            if (rows[sample] == LEFT_OUT || !kept->data)
                memset(to, 0, bytes);
            else
                memcpy(to, (const char *)kept->data + (size_t)rows[sample] * bytes, bytes);
    }
    return true;
}

static void stop(void *state)
{
    Gather *self = state;
    release_held(&self->held);
    for (int level = 0; level < YOLOX_LEVELS; level++)
        free(self->gradients[level].data);
}

static const LoomPort ports[] = {
    {.name = "s8", .kinds = LOOM_TENSOR, .about = "features at stride 8"},
    {.name = "s16", .kinds = LOOM_TENSOR, .about = "at stride 16"},
    {.name = "s32", .kinds = LOOM_TENSOR, .about = "at stride 32"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "the labels"},
    {.name = "view",
     .kinds = LOOM_COUNTS,
     .about = "what a report shows of a validated window",
     .optional = true},
    {0},
};

LOOM_NODE(gather, Gather,
          .about = "Passes on only labelled windows, and those of a training step as one batch.",
          .inputs = ports, .outputs = ports, .traits = LOOM_UNCUTS | LOOM_CUTS_WINDOWS,
          .start = start, .process = process, .backward = backward, .stop = stop);
