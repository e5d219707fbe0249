/* Decodes a Darknet detector's [yolo] layers, and keeps the best of the boxes that overlap. */
#include <math.h>
#include <stdlib.h>

#include "../common/sending.h"
#include "data/boxes.h"
#include "data/logits.h"
#include "model/names.h"
#include "model/ports.h"

typedef struct {
    int port;
    Anchors anchors;
    Extent extent;
    float stride;
} Head;

typedef struct {
    const char *model, *names;
    double confidence, overlap;
    Head heads[MODEL_PORTS];
    int head_count;
    float least_logit; /* that either factor of a score must pass */
    LIST(LoomBox) boxes;
} DarknetBoxes;

static const LoomOption options[] = {
    LOOM_INPUT(DarknetBoxes, model, "model", NULL, "the detector's .cfg"),
    LOOM_INPUT(DarknetBoxes, names, "names", "",
               "a class on each line; by default the fitting .names file beside the model"),
    LOOM_NUMBER(DarknetBoxes, confidence, "confidence", "0.25",
                "objectness times class probability must be over this", .min = 0.001, .max = 1),
    LOOM_NUMBER(DarknetBoxes, overlap, "overlap", "0.45",
                "a box goes if its IoU with a better one of its class is over this", .min = 0,
                .max = 1),
    {0},
};

static bool find_heads(DarknetBoxes *self, const Model *model, const LoomStream *inputs,
                       LoomError *error)
{
    if (inputs->layers)
        return loom_fail(error, "its input has passed only %d layers of the model", inputs->layers);
    int layers[MODEL_PORTS];
    int count = model_input_layers(model, model_last(model), inputs, layers, error);
    for (int port = 0; port < count; port++) {
        const ModelLayer *layer = &model->layers.items[layers[port]];
        if (layer->type != MODEL_YOLO)
            continue;
        Extent extent = {inputs[port].width, inputs[port].height, layer->channels};
        self->heads[self->head_count++] =
            (Head){port, layer->anchors, extent, (float)layer->stride};
        if (layer->anchors.classes != self->heads->anchors.classes)
            return loom_fail(error, "the [yolo] layers of %s differ in classes", model->label);
    }
    return count && (self->head_count || loom_fail(error, "%s has no [yolo] layer", model->label));
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    DarknetBoxes *self = state;
    self->least_logit = least_logit((float)self->confidence);
    describe_boxes(outputs);
    Model model;
    bool started =
        model_read(&model, self->model, error) && find_heads(self, &model, inputs, error) &&
        (self->names && *self->names
             ? names_read(self->names, self->heads->anchors.classes, outputs->classes, error)
             : names_find(&model, self->heads->anchors.classes, outputs->classes, error));
    model_free(&model);
    return started;
}

/* `place` counts a sample's anchors, cell by cell. */
static LoomBox box_at(const Head *head, size_t place, const float *terms)
{
    const float *size = head->anchors.sizes[place % head->anchors.count];
    size_t cell = place / head->anchors.count;
    size_t row = cell / head->extent.width;
    float reach = head->anchors.reach;
    float x = (float)(cell % head->extent.width) + reach * (probability(terms[ANCHOR_X]) - 0.5F);
    float y = (float)row + reach * (probability(terms[ANCHOR_Y]) - 0.5F);
    LoomBox box = {.w = size[0] * expf(terms[ANCHOR_WIDTH]),
                   .h = size[1] * expf(terms[ANCHOR_HEIGHT])};
    box.x = (x + 0.5F) * head->stride - box.w / 2;
    box.y = (y + 0.5F) * head->stride - box.h / 2;
    return box;
}

static bool add_candidates(DarknetBoxes *self, const Head *head, const LoomMessage *input,
                           int32_t sample, LoomError *error)
{
    int classes = head->anchors.classes;
    const float *terms = (const float *)input->data + sample * extent_floats(head->extent);
    size_t places = extent_pixels(head->extent) * head->anchors.count;
    for (size_t place = 0; place < places; place++, terms += ANCHOR_CLASSES + classes) {
        for (int id = 0; terms[ANCHOR_OBJECTNESS] > self->least_logit && id < classes; id++) {
            if (terms[ANCHOR_CLASSES + id] <= self->least_logit)
                continue;
            LoomBox box = box_mapped(box_at(head, place, terms), input->header.to_sensor);
            box.score =
                probability(terms[ANCHOR_OBJECTNESS]) * probability(terms[ANCHOR_CLASSES + id]);
            box.class_id = id;
            box.sample = sample;
            if (box.score > self->confidence && box_is_finite(&box) &&
                !LIST_ADD(&self->boxes, box, error))
                return false;
        }
    }
    return true;
}

static bool detect(DarknetBoxes *self, const LoomMessage *inputs, int32_t sample, LoomError *error)
{
    size_t first = self->boxes.count;
    for (const Head *head = self->heads; head < self->heads + self->head_count; head++)
        if (!add_candidates(self, head, &inputs[head->port], sample, error))
            return false;
    size_t count = self->boxes.count - first;
    if (count && !boxes_suppress(self->boxes.items + first, &count, (float)self->overlap, error))
        return false;
    self->boxes.count = first + count;
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    DarknetBoxes *self = state;
    const LoomHeader *header = &inputs->header;
    if (!check_batches(inputs, self->heads[self->head_count - 1].port + 1, error))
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

LOOM_NODE(darknet_boxes, DarknetBoxes,
          .about = "Turns a Darknet detector's outputs into boxes, with non-maximum suppression.",
          .inputs = model_ports, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process, .stop = stop);
