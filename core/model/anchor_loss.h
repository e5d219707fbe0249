/*
 * The loss of a detector with anchors. Each label takes the anchors near it that already place and
 * score it best (Feng et al., TOOD, 2021). Their scores learn their IoU with it, and all others
 * zero, by the cross entropy. Their boxes learn the label's by the GIoU.
 */
#ifndef MODEL_ANCHOR_LOSS_H
#define MODEL_ANCHOR_LOSS_H

#include "data/labels.h"
#include "model/heads.h"

enum {
    ANCHORS_A_LABEL = 8
};

typedef struct {
    const Heads *heads;
    const float *values[MODEL_PORTS]; /* for each head, of all samples */
    float *gradients[MODEL_PORTS];    /* of the total, in the values' layout; filled whole */
    int samples;
    /* In the pixels of the network's input, in order of `sample`, with classes that it has. */
    BoxSpan labels;
    /* The quality focal loss (Li et al., 2020), which draws scores towards the middle. */
    bool focal;
} AnchorBatch;

/* Both are divided by the anchors that labels took, plus ANCHORS_A_LABEL. */
typedef struct {
    double scores, boxes;
} AnchorLoss;

/* The IoU that a score is to learn counts as a constant. Fails only for want of memory. */
bool anchor_loss(const AnchorBatch *batch, AnchorLoss *loss, LoomError *error);

#endif
