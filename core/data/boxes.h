/* The geometry of boxes: overlap, clipping, mappings, anchors, and non-maximum suppression. */
#ifndef DATA_BOXES_H
#define DATA_BOXES_H

#include <evloom/node.h>

/* The channels of a head's output at one anchor. The logits of the classes follow them. */
enum {
    ANCHOR_X,
    ANCHOR_Y,
    ANCHOR_WIDTH,
    ANCHOR_HEIGHT,
    ANCHOR_OBJECTNESS,
    ANCHOR_CLASSES,
};

/* The place and size that an anchor's channels stand for. Nothing is clipped. */
LoomBox anchor_box(const float *channels, int column, int row, int stride);

/* The area that two boxes share. */
float box_intersection(const LoomBox *a, const LoomBox *b);

/* Intersection over union, in real coordinates; 0 for two boxes without area. */
float box_iou(const LoomBox *a, const LoomBox *b);

/* A box of the network's input, in the sensor's pixels. */
LoomBox box_mapped(LoomBox box, LoomMapping mapping);

/* Cuts a box to the rectangle from (0, 0) to (width, height). False if nothing is left. */
bool box_clip(LoomBox *box, float width, float height);

/* The mapping that takes the sensor to the network's input. */
LoomMapping mapping_inverse(LoomMapping to_sensor);

/* Prophesee's rule for a box that counts: at scale 1, sides of 10 and a diagonal of 30. */
bool box_is_large(const LoomBox *box, float scale);

/* Whether its place, size and score are all finite. */
bool box_is_finite(const LoomBox *box);

/*
 * Non-maximum suppression of finite boxes. Going down from the best score, ties in the order given,
 * it drops each box whose IoU with a kept one of its class is over `overlap`. The kept ones move to
 * the front, best first, and `*count` becomes their number.
 */
bool boxes_suppress(LoomBox *boxes, size_t *count, float overlap, LoomError *error);

#endif
