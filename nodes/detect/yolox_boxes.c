/* Decodes a YOLOX head's three levels, and keeps the best of the boxes that overlap. */
#include <evloom/node.h>

#include <stdlib.h>

#include "../common/sending.h"
#include "base/list.h"
#include "data/boxes.h"
#include "data/view.h"
#include "data/yolox.h"

enum {
    RANKING_COCO,
    RANKING_PROPHESEE,
};

typedef struct {
    double confidence, overlap;
    int ranking;
    bool through_silence;
    YoloxRule rule;
    LoomView view;
    YoloxLevel levels[YOLOX_LEVELS];
    size_t anchors;
    LIST(LoomBox) boxes;
} YoloxBoxes;

static const LoomOption options[] = {
    LOOM_NUMBER(YoloxBoxes, confidence, "confidence", "0.1",
                "the least objectness times class probability", .min = 0, .max = 1),
    LOOM_NUMBER(YoloxBoxes, overlap, "overlap", "0.45",
                "a box goes if its IoU with a better one of its class is over this", .min = 0,
                .max = 1),
    LOOM_CHOICE(YoloxBoxes, ranking, "ranking", "coco",
                "a box's score is objectness times class probability, or the latter alone",
                .choices = "coco|prophesee"),
    LOOM_SWITCH(YoloxBoxes, through_silence, "through_silence", "false",
                "give boxes for empty windows too, if the weights were trained to",
                .recorded = true),
    {0},
};

static const LoomPort ports[] = {
    {.name = "s8", .kinds = LOOM_TENSOR, .about = "box, objectness and classes at stride 8"},
    {.name = "s16", .kinds = LOOM_TENSOR, .about = "the same at stride 16"},
    {.name = "s32", .kinds = LOOM_TENSOR, .about = "the same at stride 32"},
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    YoloxBoxes *self = state;
    if (!yolox_levels_of(inputs, self->levels, error))
        return false;
    for (int i = 0; i < YOLOX_LEVELS; i++)
        self->anchors += (size_t)inputs[i].width * (size_t)inputs[i].height;
    self->rule = (YoloxRule){.classes = inputs->channels - ANCHOR_CLASSES,
                             .confidence = (float)self->confidence,
                             .overlap = (float)self->overlap,
                             .score_by_class = self->ranking == RANKING_PROPHESEE};
    if (inputs->sequence)
        self->through_silence = inputs->sequence > 1;
    self->view = inputs->view;
    describe_boxes(outputs);
    return true;
}

/* Adds one sample's boxes to the list. */
static bool detect(YoloxBoxes *self, const LoomMessage *inputs, int32_t sample, LoomError *error)
{
    if (!LIST_RESERVE(&self->boxes, self->anchors, error))
        return false;
    for (int i = 0; i < YOLOX_LEVELS; i++) {
        YoloxLevel *level = &self->levels[i];
        size_t floats =
            (size_t)level->width * level->height * (ANCHOR_CLASSES + self->rule.classes);
        level->values = (const float *)inputs[i].data + sample * floats;
    }
    size_t found;
    if (!yolox_detect(&self->rule, self->levels, inputs->header.to_sensor,
                      self->boxes.items + self->boxes.count, &found, error))
        return false;
    for (size_t i = 0; i < found; i++) {
        LoomBox *box = &self->boxes.items[self->boxes.count++];
        *box = box_from_view(*box, &self->view);
        box->sample = sample;
    }
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    YoloxBoxes *self = state;
    const LoomHeader *header = &inputs->header;
    if (!check_batches(inputs, YOLOX_LEVELS, error))
        return false;
    bool skipped =
        header->flags & LOOM_TRAINING || (header->flags & LOOM_SILENT && !self->through_silence);
    self->boxes.count = 0;
    for (int32_t sample = 0; sample < header->count && !skipped; sample++)
        if (!detect(self, inputs, sample, error))
            return false;
    return send_boxes(node, 0, header, (BoxSpan){self->boxes.items, self->boxes.count}, error);
}

static void stop(void *state)
{
    free(((YoloxBoxes *)state)->boxes.items);
}

static const LoomPort outputs[] = {
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "in the sensor's pixels, sample by sample"},
    {0},
};

LOOM_NODE(yolox_boxes, YoloxBoxes,
          .about = "Turns a YOLOX head's outputs into boxes, with non-maximum suppression.",
          .inputs = ports, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process, .stop = stop);
