/* Scores a classifier by its top class. */
#include <evloom/node.h>

#include "data/labels.h"

enum {
    LOGITS,
    LABELS,
    TEACHER,
    PORTS,
};

typedef struct {
    size_t classes;
    int64_t right[PORTS], judged[PORTS];
} Accuracy;

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    ((Accuracy *)state)->classes = (size_t)inputs->channels;
    for (int port = LOGITS; port < PORTS; port++) {
        const LoomStream *input = &inputs[port];
        if (input->kind == LOOM_TENSOR && input->channels &&
            (input->width * input->height != 1 || input->channels != inputs->channels))
            return loom_fail(error,
                             "expected a classifier's 1x1x%d logits, not %dx%dx%d; the "
                             "frames must have its size",
                             inputs->channels, input->width, input->height, input->channels);
    }
    return true;
}

static int32_t top_class(const Accuracy *self, const LoomMessage *logits, int32_t sample)
{
    const float *values = (const float *)logits->data + sample * self->classes;
    size_t top = 0;
    for (size_t i = 1; i < self->classes; i++)
        top = values[i] > values[top] ? i : top;
    return (int32_t)top;
}

static void judge(Accuracy *self, int port, int32_t found, int32_t wanted)
{
    self->judged[port] += wanted != UNLABELLED;
    self->right[port] += found == wanted;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)error;
    static const char *const names[PORTS] = {[LABELS] = "accuracy", [TEACHER] = "agreement"};
    Accuracy *self = state;
    for (int port = LABELS; port < PORTS; port++)
        if (self->judged[port])
            loom_metric(node, names[port], (double)self->right[port] / (double)self->judged[port]);
    *self = (Accuracy){.classes = self->classes};
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    Accuracy *self = state;
    const LoomHeader *header = &inputs->header;
    if (header->flags & LOOM_TRAINING)
        return true;
    BoxSpan labels = boxes_of(&inputs[LABELS]);
    for (int32_t sample = 0; sample < header->count; sample++) {
        int32_t found = top_class(self, inputs, sample);
        BoxSpan label = boxes_take_sample(&labels, sample);
        judge(self, LABELS, found, label.count ? label.boxes->class_id : UNLABELLED);
        if (sample < inputs[TEACHER].header.count)
            judge(self, TEACHER, found, top_class(self, &inputs[TEACHER], sample));
    }
    return !(header->flags & LOOM_STEP_END && loom_round(node).steps) || finish(self, node, error);
}

static const LoomPort inputs[] = {
    {"logits", LOOM_TENSOR, .about = "a value for each class"},
    {"labels", LOOM_BOXES, "a box for each sample, with its class", true},
    {"teacher", LOOM_TENSOR, "another classifier's logits", true},
    {0},
};

LOOM_NODE(accuracy, Accuracy,
          .about = "Sets the metrics accuracy, against labels, and agreement, with a teacher.",
          .inputs = inputs, .start = start, .process = process, .finish = finish);
