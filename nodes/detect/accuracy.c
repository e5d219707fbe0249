/* Scores a classifier by its top class. */
#include <evloom/boxes.h>

#include "base/numbers.h"
#include "data/confusion.h"
#include "data/jackknife.h"
#include "data/logits.h"

enum {
    LOGITS,
    LABELS,
    TEACHER,
    PORTS,
};

enum {
    MOST_CLASSES = 1000, /* of a confusion matrix */
    MOST_METRICS = 2000,
};

typedef struct {
    bool confusion, jackknife, told_of_stranger;
    size_t classes;
    char names[LOOM_CLASS_NAMES_BYTES];
    int64_t right[PORTS], judged[PORTS];
    int64_t right_in_group[JACKKNIFE_GROUPS]; /* samples are dealt out, as classes come in runs */
    int64_t *cells;                           /* [truth][found], of the latest validation */
} Accuracy;

static const LoomOption options[] = {
    LOOM_SWITCH(
        Accuracy, confusion, "confusion", "false",
        "at the end, also set accuracy/CLASS, and confusion/TRUE/FOUND where that is not 0"),
    JACKKNIFE_OPTION(Accuracy),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    Accuracy *self = state;
    self->classes = (size_t)inputs->channels;
    memcpy(self->names, inputs[LABELS].classes, sizeof self->names);
    for (int port = LOGITS; port < PORTS; port++) {
        const LoomStream *input = &inputs[port];
        if (input->kind == LOOM_TENSOR && input->channels &&
            (input->width * input->height != 1 || input->channels != inputs->channels))
            return loom_fail(error,
                             "expected a classifier's 1x1x%d logits, not %dx%dx%d; the "
                             "frames must have its size",
                             inputs->channels, input->width, input->height, input->channels);
    }
    if (!self->confusion)
        return true;
    if (self->classes > MOST_CLASSES)
        return loom_fail(error, "a confusion matrix may have %d classes; give confusion=false",
                         MOST_CLASSES);
    self->cells = loom_alloc(node, self->classes * self->classes * sizeof *self->cells, error);
    return self->cells;
}

static int32_t top_class(const Accuracy *self, const LoomMessage *logits, int32_t sample)
{
    return likeliest((const float *)logits->data + sample * self->classes, (int)self->classes);
}

static void judge(Accuracy *self, int port, int32_t found, int32_t wanted)
{
    if (port == LABELS)
        self->right_in_group[self->judged[port] % JACKKNIFE_GROUPS] += found == wanted;
    self->judged[port] += wanted != LOOM_NO_CLASS;
    self->right[port] += found == wanted;
    if (self->cells && port == LABELS && (size_t)wanted < self->classes)
        self->cells[(size_t)wanted * self->classes + (size_t)found]++;
}

/* As when a data set counts its classes from 1. */
static void check_label(Accuracy *self, LoomNode *node, int32_t truth)
{
    if (truth < (int32_t)self->classes || self->told_of_stranger)
        return;
    self->told_of_stranger = true;
    loom_warn(node, "a label's class %d can never be found: the classifier's are 0 to %zu", truth,
              self->classes - 1);
}

static void close_round(Accuracy *self, LoomNode *node)
{
    static const char *const names[PORTS] = {[LABELS] = "accuracy", [TEACHER] = "agreement"};
    for (int port = LABELS; port < PORTS; port++) {
        if (self->judged[port])
            loom_metric(node, names[port], (double)self->right[port] / (double)self->judged[port]);
        self->right[port] = self->judged[port] = 0;
    }
}

static void set_class_metrics(const Accuracy *self, LoomNode *node, int truth, bool with_cells)
{
    const int64_t *row = self->cells + (size_t)truth * self->classes;
    char name[CONFUSION_NAME_BYTES], part[LOOM_CLASS_NAMES_BYTES];
    int64_t samples = 0;
    for (int found = 0; found < (int)self->classes; found++) {
        samples += row[found];
        if (row[found] && with_cells)
            loom_metric(node, confusion_name(self->names, truth, found, name), (double)row[found]);
    }
    snprintf(name, sizeof name, RECALL_FAMILY "%.*s", CONFUSION_PART_BYTES,
             class_in_metric(self->names, truth, part));
    if (samples)
        loom_metric(node, name, (double)row[truth] / (double)samples);
}

static void set_jackknife(const Accuracy *self, LoomNode *node)
{
    int64_t samples = self->judged[LABELS];
    for (int group = 0; samples > 1 && group < MIN(samples, JACKKNIFE_GROUPS); group++) {
        int64_t right = self->right[LABELS] - self->right_in_group[group];
        int64_t left = samples - DIVIDE_UP(samples - group, JACKKNIFE_GROUPS);
        loom_metric(node, jackknife_name("accuracy", group).text, (double)right / (double)left);
    }
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)error;
    Accuracy *self = state;
    if (self->jackknife)
        set_jackknife(self, node);
    close_round(self, node);
    if (!self->cells)
        return true;
    size_t metrics = self->classes;
    for (size_t i = 0; i < self->classes * self->classes; i++)
        metrics += self->cells[i] != 0;
    if (metrics > MOST_METRICS)
        loom_warn(node, "the confusion matrix is left out: it would make over %d metrics",
                  MOST_METRICS);
    for (int truth = 0; truth < (int)self->classes; truth++)
        set_class_metrics(self, node, truth, metrics <= MOST_METRICS);
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)error;
    Accuracy *self = state;
    const LoomHeader *header = &inputs->header;
    if (header->flags & LOOM_TRAINING)
        return true;
    if (self->cells && !self->judged[LABELS])
        memset(self->cells, 0, self->classes * self->classes * sizeof *self->cells);
    for (int32_t sample = 0; sample < header->count; sample++) {
        int32_t found = top_class(self, inputs, sample);
        int32_t truth = loom_label(&inputs[LABELS], sample).class_id;
        check_label(self, node, truth);
        judge(self, LABELS, found, truth);
        if (sample < inputs[TEACHER].header.count)
            judge(self, TEACHER, found, top_class(self, &inputs[TEACHER], sample));
    }
    if (header->flags & LOOM_STEP_END && loom_round(node).steps)
        close_round(self, node);
    return true;
}

static const LoomPort inputs[] = {
    {"logits", LOOM_TENSOR, .about = "a value for each class"},
    {"labels", LOOM_BOXES, "each sample's class", true},
    {"teacher", LOOM_TENSOR, "another classifier's logits", true},
    {0},
};

LOOM_NODE(accuracy, Accuracy,
          .about = "Sets the metrics accuracy, against labels, and agreement, with a teacher.",
          .inputs = inputs, .options = options, .start = start, .process = process,
          .finish = finish);
