/* Decodes the heads of a detector from Darknet or ONNX, and keeps the best of the boxes that
 * overlap. */
#include <evloom/classes.h>

#include <stdlib.h>

#include "../common/sending.h"
#include "data/boxes.h"
#include "data/logits.h"
#include "data/view.h"
#include "model/heads.h"
#include "model/names.h"

typedef struct {
    const char *model, *names, *classes;
    double confidence, overlap;
    bool clip, multi_label;
    Heads heads;
    LoomSensor sensor;
    LoomView view;
    bool *unwanted;       /* for each class */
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
    LOOM_SWITCH(
        DarknetBoxes, multi_label, "multi_label", "",
        "a box for each likely class, not only the likeliest; by default true, except for ONNX"),
    {0},
};

/* Weights that were trained here have named their classes on the stream. */
static bool name_classes(const DarknetBoxes *self, const Model *model, char *names,
                         LoomError *error)
{
    int count = self->heads.items->anchors.classes;
    if (self->names && *self->names)
        return names_read(self->names, count, names, error);
    return loom_class_count(names) == count || names_find(model, count, names, error);
}

static bool choose_classes(DarknetBoxes *self, LoomNode *node, const char *names, LoomError *error)
{
    int count = self->heads.items->anchors.classes;
    if (!(self->unwanted = loom_alloc(node, (size_t)count * sizeof(bool), error)))
        return false;
    const char *wanted = self->classes ? self->classes : "";
    memset(self->unwanted, *wanted != 0, (size_t)count);
    for (int i = 0; i < loom_class_count(wanted); i++) {
        char name[LOOM_CLASS_NAMES_BYTES];
        loom_class_spelt(wanted, i, name);
        int id = loom_class_number(names, name + strspn(name, " "));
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
    describe_boxes(outputs);
    Model model;
    bool started = model_read(&model, self->model, error) &&
                   heads_find(&model, inputs, &self->heads, error) &&
                   name_classes(self, &model, outputs->classes, error) &&
                   choose_classes(self, node, outputs->classes, error);
    self->multi_label |= !model.onnx && !loom_given(node, "multi_label");
    self->distance_power = model.distance_power;
    model_free(&model);
    return started;
}

static bool add_box(DarknetBoxes *self, LoomBox box, LoomError *error)
{
    bool counts =
        box.score > self->confidence && !self->unwanted[box.class_id] && box_is_finite(&box) &&
        (!self->clip || loom_box_clip(&box, (float)self->sensor.width, (float)self->sensor.height));
    return !counts || LIST_ADD(&self->boxes, box, error);
}

static int likeliest_class(const float *classes, int count, size_t step)
{
    int best = 0;
    for (int id = 1; id < count; id++)
        if (classes[id * step] > classes[best * step])
            best = id;
    return best;
}

static bool add_candidates(DarknetBoxes *self, const Head *head, const LoomMessage *input,
                           int32_t sample, LoomError *error)
{
    bool logits = head_has_logits(head), columns = head->anchors.coding == CODING_COLUMNS;
    float least = logits ? least_logit((float)self->confidence) : (float)self->confidence;
    int count = head->anchors.classes;
    size_t places = head_places(head), step = head_term_step(head);
    const float *terms = (const float *)input->data + sample * extent_floats(head->extent);
    for (size_t place = 0; place < places; place++, terms += columns ? 1 : ANCHOR_CLASSES + count) {
        float objectness = columns ? 1 : terms[ANCHOR_OBJECTNESS];
        if (objectness < least)
            continue;
        const float *classes = terms + (ANCHOR_CLASSES - columns) * step;
        int first = self->multi_label ? 0 : likeliest_class(classes, count, step);
        for (int id = first; id < (self->multi_label ? count : first + 1); id++) {
            float value = classes[id * step];
            if (value < least)
                continue;
            LoomBox box =
                box_to_sensor(head_box(head, place, terms), input->header.to_sensor, &self->view);
            box.score = head_probability(head, objectness) * head_probability(head, value);
            box.class_id = id;
            box.sample = sample;
            if (!add_box(self, box, error))
                return false;
        }
    }
    return true;
}

static bool detect(DarknetBoxes *self, const LoomMessage *inputs, int32_t sample, LoomError *error)
{
    size_t first = self->boxes.count;
    for (const Head *head = self->heads.items; head < self->heads.items + self->heads.count; head++)
        if (!add_candidates(self, head, &inputs[head->port], sample, error))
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
