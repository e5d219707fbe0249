/* The YOLOX loss and its gradient, with anchors assigned to labels by SimOTA. */
#ifndef NN_YOLOX_LOSS_H
#define NN_YOLOX_LOSS_H

#include <evloom/node.h>

#include "data/labels.h"
#include "data/yolox.h"

typedef struct {
    YoloxLevel levels[YOLOX_LEVELS]; /* the values of all samples, one after another */
    float *gradients[YOLOX_LEVELS];  /* of the total, in the values' layout; filled whole */
    int samples, classes;
    /* In the pixels of the network's input, in order of `sample`, with classes below `classes`. */
    BoxSpan labels;
    /* Filled unless NULL: [samples][anchors], the index of a label among its sample's, or -1. */
    int32_t *owners;
} YoloxBatch;

/* Each term is divided by the batch's positive anchors, and `box` includes its weight of 5. */
typedef struct {
    double box, objectness, classes, total;
} YoloxLoss;

/* Values that are not finite give a loss that is not finite. Fails only for want of memory. */
bool yolox_loss(const YoloxBatch *batch, YoloxLoss *loss, LoomError *error);

#endif
