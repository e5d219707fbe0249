/* The geometry of boxes, non-maximum suppression, and labels. */
#ifndef EVLOOM_BOXES_H
#define EVLOOM_BOXES_H

#include <evloom/node.h>

#pragma GCC visibility push(default)

/* Intersection over union, in real coordinates; 0 for two boxes without area. */
float loom_box_iou(const LoomBox *a, const LoomBox *b);

/* A box of the network's input, in the sensor's pixels. */
LoomBox loom_box_mapped(LoomBox box, LoomMapping mapping);

/* Cuts a box to the rectangle from (0, 0) to (width, height). False if nothing is left. */
bool loom_box_clip(LoomBox *box, float width, float height);

/*
 * Non-maximum suppression of finite boxes. Going down from the best score, ties in the order given,
 * it drops each box whose IoU with a kept one of its class is over `overlap`. The kept ones move to
 * the front, best first, and `*count` becomes their number.
 */
bool loom_nms(LoomBox *boxes, size_t *count, float overlap, LoomError *error);

/* ---- Labels travel as a message of boxes, in order of `sample` ---------------------------- */

typedef enum {
    LOOM_UNLABELLED,  /* nobody has looked: neither train on this sample nor score it */
    LOOM_CLASS_LABEL, /* the whole sample has one class */
    LOOM_BOX_LABELS,  /* its objects; with none, it shows none */
} LoomLabelKind;

enum {
    LOOM_NO_CLASS = -1
};

typedef struct {
    LoomLabelKind kind;
    int32_t class_id;     /* the sample's, or its first box's, or LOOM_NO_CLASS */
    const LoomBox *boxes; /* of LOOM_BOX_LABELS */
    size_t count;
} LoomLabel;

/* What a message says of one sample of its batch. A loose input labels nothing. */
LoomLabel loom_label(const LoomMessage *labels, int32_t sample);

/* The one item that such a message has for a sample with a class, or with LOOM_NO_CLASS. */
LoomBox loom_class_label(int32_t class_id, int32_t sample);

#pragma GCC visibility pop

#endif
