/* From a YOLOX head's outputs to detections. */
#ifndef DATA_YOLOX_H
#define DATA_YOLOX_H

#include <evloom/node.h>

enum {
    YOLOX_LEVELS = 3
};

/* One sample at one stride: float [height][width][5 + classes]. */
typedef struct {
    const float *values;
    int width, height, stride;
} YoloxLevel;

/* Describes the levels from a head's three streams, whose channels it checks. */
bool yolox_levels_of(const LoomStream *streams, YoloxLevel levels[YOLOX_LEVELS], LoomError *error);

typedef struct {
    int classes;
    float confidence;    /* the least objectness times class probability */
    float overlap;       /* of non-maximum suppression */
    bool score_by_class; /* what survives is scored by its class probability alone */
} YoloxRule;

/*
 * Writes one sample's detections, in the sensor's pixels, to `boxes`, which has room for every
 * anchor. Anchors that are not finite give none.
 */
bool yolox_detect(const YoloxRule *rule, const YoloxLevel levels[YOLOX_LEVELS],
                  LoomMapping to_sensor, LoomBox *boxes, size_t *count, LoomError *error);

#endif
