/* The geometry of boxes, beyond that of the public header. */
#ifndef DATA_BOXES_H
#define DATA_BOXES_H

#include <evloom/boxes.h>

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

/* The mapping that takes the sensor to the network's input. */
LoomMapping mapping_inverse(LoomMapping to_sensor);

/* Prophesee's rule for a box that counts: at scale 1, sides of 10 and a diagonal of 30. */
bool box_is_large(const LoomBox *box, float scale);

/* Whether its place, size and score are all finite. */
bool box_is_finite(const LoomBox *box);

/*
 * loom_nms() by Darknet's DIoU: the IoU less (d^2 / c^2)^power, where d lies between the centres
 * and c is the diagonal of the rectangle around both boxes.
 */
bool boxes_suppress_by_distance(LoomBox *boxes, size_t *count, float overlap, float power,
                                LoomError *error);

#endif
