/* Where a described detector's gradients begin. */
#include "model/anchor_loss.h"

#include <stdlib.h>
#include <string.h>

#include "../common/sending.h"
#include "grid_labels.h"

enum {
    LABELS = MODEL_PORTS
};

typedef struct {
    const char *model;
    bool focal;
    Heads heads;
    GridLabels labels;
    LoomView view;
} Loss;

static const LoomOption options[] = {
    LOOM_INPUT(Loss, model, "model", NULL, "the detector's description", .recorded = true),
    LOOM_SWITCH(Loss, focal, "focal", "false",
                "weigh hard anchors more, after which scores no longer tell how likely a box is"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    Loss *self = state;
    self->view = inputs->view;
    Model model;
    bool started = model_read(&model, self->model, error) &&
                   heads_find(&model, inputs, &self->heads, error) &&
                   heads_check_trainable(&model, error);
    model_free(&model);
    return started;
}

/* The notes hold a gradient for every port, one after the other. */
static size_t bytes_before(const LoomMessage *inputs, int port)
{
    size_t bytes = 0;
    while (port-- > 0)
        bytes += inputs[port].bytes;
    return bytes;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Loss *self = state;
    const Heads *heads = &self->heads;
    const LoomHeader *header = &inputs->header;
    char *gradients = loom_notes(node, bytes_before(inputs, MODEL_PORTS), error);
    if (!gradients || !check_batches(inputs, heads->items[heads->count - 1].port + 1, error) ||
        !labels_on_grid(&self->labels, &inputs[LABELS], header->to_sensor, &self->view,
                        heads->items->anchors.classes, error))
        return false;
    memset(gradients, 0, bytes_before(inputs, MODEL_PORTS));
    AnchorBatch batch = {.heads = heads,
                         .samples = (int)header->count,
                         .labels = {self->labels.items, self->labels.count},
                         .focal = self->focal};
    for (int i = 0; i < heads->count; i++) {
        batch.values[i] = inputs[heads->items[i].port].data;
        batch.gradients[i] = (float *)(gradients + bytes_before(inputs, heads->items[i].port));
    }
    AnchorLoss loss;
    if (!anchor_loss(&batch, &loss, error))
        return false;
    loom_loss(node, loss.scores + loss.boxes);
    if (header->flags & LOOM_TRAINING) {
        loom_metric(node, "loss/scores", loss.scores);
        loom_metric(node, "loss/boxes", loss.boxes);
    }
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)state;
    (void)node;
    (void)error;
    for (int port = 0; port < MODEL_PORTS; port++)
        if (pass->input_gradients[port])
            memcpy(pass->input_gradients[port],
                   (char *)pass->notes + bytes_before(pass->inputs, port),
                   pass->inputs[port].bytes);
    return true;
}

static void stop(void *state)
{
    free(((Loss *)state)->labels.items);
}

static const LoomPort inputs[] = {
    MODEL_PORT_ROWS,
    {.name = "labels", .kinds = LOOM_BOXES, .about = "in the sensor's pixels"},
    {0},
};

LOOM_NODE(anchor_loss, Loss,
          .about = "The loss of a detector from a file: task-aligned anchors, IoU scores and GIoU.",
          .inputs = inputs, .options = options, .traits = LOOM_LOSS, .start = start,
          .process = process, .backward = backward, .stop = stop);
