/* Where a YOLOX detector's gradients begin. */
#include <evloom/node.h>

#include <stdlib.h>
#include <string.h>

#include "../common/sending.h"
#include "base/memory.h"
#include "data/boxes.h"
#include "data/labels.h"
#include "grid_labels.h"
#include "nn/yolox_loss.h"

enum {
    LABELS = YOLOX_LEVELS
};

typedef struct {
    YoloxBatch batch;
    GridLabels labels;
    LoomView view;
    Workspace unused_gradients; /* of a validation */
} Loss;

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    Loss *self = state;
    self->view = inputs->view;
    self->batch.classes = inputs->channels - ANCHOR_CLASSES;
    return yolox_levels_of(inputs, self->batch.levels, error);
}

static size_t floats_of(const Loss *self, int level, int64_t samples)
{
    const YoloxLevel *shape = &self->batch.levels[level];
    return (size_t)samples * (size_t)shape->width * (size_t)shape->height *
           (size_t)(ANCHOR_CLASSES + self->batch.classes);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Loss *self = state;
    const LoomHeader *header = &inputs->header;
    if (!check_batches(inputs, YOLOX_LEVELS, error))
        return false;
    bool training = header->flags & LOOM_TRAINING;
    size_t bytes = inputs[0].bytes + inputs[1].bytes + inputs[2].bytes;
    float *gradients = training ? loom_notes(node, bytes, error)
                                : workspace_reserve(&self->unused_gradients, bytes, error);
    if (!gradients || !labels_on_grid(&self->labels, &inputs[LABELS], header->to_sensor,
                                      &self->view, self->batch.classes, error))
        return false;
    self->batch.labels = (BoxSpan){self->labels.items, self->labels.count};
    self->batch.samples = (int)header->count;
    for (int level = 0; level < YOLOX_LEVELS; level++) {
        self->batch.levels[level].values = inputs[level].data;
        self->batch.gradients[level] = gradients;
        gradients += floats_of(self, level, header->count);
    }
    YoloxLoss loss;
    if (!yolox_loss(&self->batch, &loss, error))
        return false;
    loom_loss(node, loss.total);
    if (training) {
        loom_metric(node, "loss/box", loss.box);
        loom_metric(node, "loss/objectness", loss.objectness);
        loom_metric(node, "loss/classes", loss.classes);
    }
    return true;
}

static bool backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    (void)node;
    (void)error;
    const float *gradients = pass->notes;
    for (int level = 0; level < YOLOX_LEVELS; level++) {
        size_t count = floats_of(state, level, pass->inputs->header.count);
        if (pass->input_gradients[level])
            memcpy(pass->input_gradients[level], gradients, count * sizeof(float));
        gradients += count;
    }
    return true;
}

static void stop(void *state)
{
    Loss *self = state;
    free(self->labels.items);
    free(self->unused_gradients.data);
}

static const LoomPort inputs[] = {
    {.name = "s8", .kinds = LOOM_TENSOR, .about = "a head's predictions at stride 8"},
    {.name = "s16", .kinds = LOOM_TENSOR, .about = "at stride 16"},
    {.name = "s32", .kinds = LOOM_TENSOR, .about = "at stride 32"},
    {.name = "labels", .kinds = LOOM_BOXES, .about = "in the sensor's pixels"},
    {0},
};

LOOM_NODE(yolox_loss, Loss,
          .about = "YOLOX's loss of boxes, objectness and classes, with SimOTA's assignment.",
          .inputs = inputs, .traits = LOOM_LOSS, .start = start, .process = process,
          .backward = backward, .stop = stop);
