#include "model/heads.h"

#include <math.h>

#include "data/boxes.h"
#include "data/logits.h"

bool heads_find(const Model *model, const LoomStream *inputs, Heads *heads, LoomError *error)
{
    if (inputs->layers)
        return loom_fail(error, "its input has passed only %d layers of the model", inputs->layers);
    int layers[MODEL_PORTS];
    int count = model_input_layers(model, model_last(model), inputs, layers, error);
    heads->count = 0;
    for (int port = 0; port < count; port++) {
        const ModelLayer *layer = &model->layers.items[layers[port]];
        if (layer->type != MODEL_YOLO)
            continue;
        Extent extent = {inputs[port].width, inputs[port].height, inputs[port].channels};
        Head *head = &heads->items[heads->count++];
        *head = (Head){port, layer->anchors, extent, (float)layer->stride};
        if (!model->onnx || layer->per_anchor)
            head->anchors.classes = extent.channels / head->anchors.count - ANCHOR_CLASSES;
        if (head->anchors.classes != heads->items->anchors.classes)
            return loom_fail(error, "the [yolo] layers of %s differ in classes", model->label);
    }
    return count &&
           (heads->count ||
            loom_fail(error, "%s has no %s", model->label,
                      model->onnx ? "output that is shaped like YOLOX's, or YOLOv5's, v8's or 11's"
                                  : "[yolo] layer"));
}

bool heads_check_trainable(const Model *model, LoomError *error)
{
    const ModelLayer *last = &model->layers.items[model_last(model)];
    return last->type != MODEL_YOLO || last->anchors.coding <= CODING_YOLOX ||
           loom_fail(error,
                     "%.600s decodes its own boxes, as YOLOv5, v8 and 11 do, so it can teach a "
                     "graft but not learn from boxes; YOLOX can",
                     model->label);
}

void head_cell_centre(const Head *head, size_t place, float *x, float *y)
{
    size_t cell = place / head->anchors.count, row = cell / head->extent.width;
    *x = ((float)(cell % head->extent.width) + 0.5F) * head->stride;
    *y = ((float)row + 0.5F) * head->stride;
}

static float growth(const Head *head, float term)
{
    return head->anchors.coding == CODING_SQUARE ? powf(2 * probability(term), 2) : expf(term);
}

static LoomBox centred(float x, float y, float width, float height)
{
    return (LoomBox){.x = x - width / 2, .y = y - height / 2, .w = width, .h = height};
}

static LoomBox anchor_free_box(const Head *head, size_t place, const float *terms)
{
    size_t row = place / head->extent.width, step = head_term_step(head);
    if (head->anchors.coding != CODING_YOLOX)
        return centred(terms[0], terms[step], terms[2 * step], terms[3 * step]);
    return centred(((float)(place % head->extent.width) + terms[ANCHOR_X]) * head->stride,
                   ((float)row + terms[ANCHOR_Y]) * head->stride,
                   expf(terms[ANCHOR_WIDTH]) * head->stride,
                   expf(terms[ANCHOR_HEIGHT]) * head->stride);
}

LoomBox head_box(const Head *head, size_t place, const float *terms)
{
    if (!head_has_logits(head))
        return anchor_free_box(head, place, terms);
    const float *size = head->anchors.sizes[place % head->anchors.count];
    size_t cell = place / head->anchors.count;
    size_t row = cell / head->extent.width;
    float reach = head->anchors.reach;
    float x = (float)(cell % head->extent.width) + reach * (probability(terms[ANCHOR_X]) - 0.5F);
    float y = (float)row + reach * (probability(terms[ANCHOR_Y]) - 0.5F);
    return centred((x + 0.5F) * head->stride, (y + 0.5F) * head->stride,
                   size[0] * growth(head, terms[ANCHOR_WIDTH]),
                   size[1] * growth(head, terms[ANCHOR_HEIGHT]));
}

void head_box_slopes(const Head *head, size_t place, const float *terms, float slopes[4])
{
    for (int term = ANCHOR_X; term <= ANCHOR_Y; term++) {
        float squashed = probability(terms[term]);
        slopes[term] = head_has_logits(head)
                           ? head->stride * head->anchors.reach * squashed * (1 - squashed)
                           : head->stride;
    }
    LoomBox box = head_box(head, place, terms);
    slopes[ANCHOR_WIDTH] = box.w;
    slopes[ANCHOR_HEIGHT] = box.h;
    for (int term = ANCHOR_WIDTH; head->anchors.coding == CODING_SQUARE && term <= ANCHOR_HEIGHT;
         term++)
        slopes[term] *= 2 * (1 - probability(terms[term]));
}
