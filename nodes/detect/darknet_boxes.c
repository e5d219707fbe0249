/* Decodes the heads of a detector from Darknet or ONNX, and keeps the best of the boxes that
 * overlap. */
#include <stdlib.h>

#include "../common/sending.h"
#include "data/boxes.h"
#include "data/class_names.h"
#include "data/logits.h"
#include "data/view.h"
#include "model/heads.h"
#include "model/names.h"

typedef struct {
    const char *model, *names, *classes;
    double confidence, overlap;
    bool clip;
    Heads heads;
    LoomSensor sensor;
    LoomView view;
    bool *unwanted;       /* for each class */
    float least_logit;    /* that either factor of a score must pass */
    float distance_power; /* the model's */
    LIST(LoomBox) boxes;
} DarknetBoxes;

static const LoomOption options[] = {
    LOOM_INPUT(DarknetBoxes, model, "model", NULL, "the detector's description", .recorded = true),
    LOOM_INPUT(DarknetBoxes, names, "names", "",
               "a class on each line; by default the fitting .names file beside the model"),
    LOOM_NUMBER(DarknetBoxes, confidence, "confidence", "0.25",
                "objectness times class probability must be over this", .min = 0.001, .max = 1),
    LOOM_NUMBER(DarknetBoxes, overlap, "overlap", "0.45",
                "a box goes if its IoU with a better one of its class is over this", .min = 0,
                .max = 1),
    LOOM_TEXT(DarknetBoxes, classes, "classes", "",
              "the names of the only classes to give, between commas"),
    LOOM_SWITCH(DarknetBoxes, clip, "clip", "false", "cut boxes to the sensor"),
    {0},
};

/* Weights that were trained here have named their classes on the stream. */
static bool name_classes(const DarknetBoxes *self, const Model *model, char *names,
                         LoomError *error)
{
    int count = self->heads.items->anchors.classes;
    if (self->names && *self->names)
        return names_read(self->names, count, names, error);
    return class_names_count(names) == count || names_find(model, count, names, error);
}

static bool choose_classes(DarknetBoxes *self, LoomNode *node, const char *names, LoomError *error)
{
    int count = self->heads.items->anchors.classes;
    if (!(self->unwanted = loom_alloc(node, (size_t)count * sizeof(bool), error)))
        return false;
    const char *wanted = self->classes ? self->classes : "";
    memset(self->unwanted, *wanted != 0, (size_t)count);
    for (int i = 0; i < class_names_count(wanted); i++) {
        char name[LOOM_CLASS_NAMES_BYTES];
        class_spelt(wanted, i, name);
        int id = class_number(names, name + strspn(name, " "));
        if (id < 0)
            return loom_fail(error, "the detector has no class \"%.100s\"; it has %.800s", name,
                             *names ? names : "no names");
        self->unwanted[id] = false;
    }
    return true;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    DarknetBoxes *self = state;
    self->sensor = inputs->sensor;
    self->view = inputs->view;
    self->least_logit = least_logit((float)self->confidence);
    describe_boxes(outputs);
    Model model;
    bool started = model_read(&model, self->model, error) &&
                   heads_find(&model, inputs, &self->heads, error) &&
                   name_classes(self, &model, outputs->classes, error) &&
                   choose_classes(self, node, outputs->classes, error);
    self->distance_power = model.distance_power;
    model_free(&model);
    return started;
}

typedef struct {
    float score;
    int32_t class_id, sample;
} Finding;

static bool add_box(DarknetBoxes *self, LoomBox box, LoomMapping to_sensor, Finding finding,
                    LoomError *error)
{
    box = box_to_sensor(box, to_sensor, &self->view);
    box.score = finding.score;
    box.class_id = finding.class_id;
    box.sample = finding.sample;
    bool counts =
        box.score > self->confidence && !self->unwanted[box.class_id] && box_is_finite(&box) &&
        (!self->clip || loom_box_clip(&box, (float)self->sensor.width, (float)self->sensor.height));
    return !counts || LIST_ADD(&self->boxes, box, error);
}

/* As in Darknet, a place may give a box for each class. */
static bool add_from_logits(DarknetBoxes *self, const Head *head, const LoomMessage *input,
                            int32_t sample, LoomError *error)
{
    int classes = head->anchors.classes;
    const float *terms = (const float *)input->data + sample * extent_floats(head->extent);
    size_t places = head_places(head);
    for (size_t place = 0; place < places; place++, terms += ANCHOR_CLASSES + classes) {
        for (int id = 0; terms[ANCHOR_OBJECTNESS] > self->least_logit && id < classes; id++) {
            if (terms[ANCHOR_CLASSES + id] <= self->least_logit)
                continue;
            float score =
                probability(terms[ANCHOR_OBJECTNESS]) * probability(terms[ANCHOR_CLASSES + id]);
            if (!add_box(self, head_box(head, place, terms), input->header.to_sensor,
                         (Finding){score, id, sample}, error))
                return false;
        }
    }
    return true;
}

/* As in YOLOX and Ultralytics, a place has only its likeliest class. */
static bool add_from_probabilities(DarknetBoxes *self, const Head *head, const LoomMessage *input,
                                   int32_t sample, LoomError *error)
{
    bool columns = head->anchors.coding == CODING_COLUMNS;
    size_t step = head_term_step(head), pitch = columns ? 1 : (size_t)head->extent.channels;
    const float *terms = (const float *)input->data + sample * extent_floats(head->extent);
    for (size_t place = 0; place < head_places(head); place++, terms += pitch) {
        float objectness = columns ? 1 : terms[ANCHOR_OBJECTNESS];
        if (objectness <= self->confidence)
            continue;
        const float *classes = terms + (ANCHOR_CLASSES - columns) * step;
        Finding best = {.sample = sample};
        for (int id = 0; id < head->anchors.classes; id++)
            if (objectness * classes[id * step] > best.score)
                best = (Finding){objectness * classes[id * step], id, sample};
        if (best.score > self->confidence &&
            !add_box(self, head_box(head, place, terms), input->header.to_sensor, best, error))
            return false;
    }
    return true;
}

static bool detect(DarknetBoxes *self, const LoomMessage *inputs, int32_t sample, LoomError *error)
{
    size_t first = self->boxes.count;
    for (const Head *head = self->heads.items; head < self->heads.items + self->heads.count; head++)
        if (!(head_has_logits(head) ? add_from_logits : add_from_probabilities)(
                self, head, &inputs[head->port], sample, error))
            return false;
    size_t count = self->boxes.count - first;
    if (!count)
        return true;
    LoomBox *boxes = self->boxes.items + first;
    float overlap = (float)self->overlap, power = self->distance_power;
    if (!(power > 0 ? boxes_suppress_by_distance(boxes, &count, overlap, power, error)
                    : loom_nms(boxes, &count, overlap, error)))
        return false;
    self->boxes.count = first + count;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    DarknetBoxes *self = state;
    const LoomHeader *header = &inputs->header;
    if (!check_batches(inputs, self->heads.items[self->heads.count - 1].port + 1, error))
        return false;
    bool skipped = header->flags & (LOOM_TRAINING | LOOM_SILENT);
    self->boxes.count = 0;
    for (int32_t sample = 0; sample < header->count && !skipped; sample++)
        if (!detect(self, inputs, sample, error))
            return false;
    return send_boxes(node, 0, header, (BoxSpan){self->boxes.items, self->boxes.count}, error);
}

static void stop(void *state)
{
    free(((DarknetBoxes *)state)->boxes.items);
}

static const LoomPort outputs[] = {
    {"boxes", LOOM_BOXES, .about = "in the sensor's pixels; none in training or silence"},
    {0},
};

LOOM_NODE(
    darknet_boxes, DarknetBoxes,
    .about = "Turns a Darknet or ONNX detector's outputs into boxes, with non-maximum suppression.",
    .inputs = model_ports, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
    .start = start, .process = process, .stop = stop);
