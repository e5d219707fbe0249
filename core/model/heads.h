/* A described detector's [yolo] layers as they arrive on ports, and the boxes that they hold. */
#ifndef MODEL_HEADS_H
#define MODEL_HEADS_H

#include "data/logits.h"
#include "model/ports.h"

/* A sample's values are [height][width][anchors][5 + classes], except in CODING_COLUMNS. */
typedef struct {
    int port;
    Anchors anchors; /* with the classes that the stream really has */
    Extent extent;
    float stride;
} Head;

typedef struct {
    Head items[MODEL_PORTS];
    int count;
} Heads;

/* `inputs` are the outputs of a network node that has run the model to its end. */
bool heads_find(const Model *model, const LoomStream *inputs, Heads *heads, LoomError *error);

/* Fails for a model whose boxes no longer tell which cells gave them. */
bool heads_check_trainable(const Model *model, LoomError *error);

static inline bool head_has_logits(const Head *head)
{
    return head->anchors.coding < CODING_YOLOX;
}

/* What an objectness or a class's value stands for. */
static inline float head_probability(const Head *head, float value)
{
    return head_has_logits(head) ? probability(value) : value;
}

/* From one of a place's values to the next. */
static inline size_t head_term_step(const Head *head)
{
    return head->anchors.coding == CODING_COLUMNS ? (size_t)head->extent.channels : 1;
}

/* A sample's anchors, which are counted cell by cell. */
static inline size_t head_places(const Head *head)
{
    return head->anchors.coding == CODING_COLUMNS
               ? (size_t)head->extent.channels
               : extent_pixels(head->extent) * head->anchors.count;
}

/* Of the cell that holds a place, in the pixels of the network's input. */
void head_cell_centre(const Head *head, size_t place, float *x, float *y);

/* The box that a place's values stand for, in those pixels. */
LoomBox head_box(const Head *head, size_t place, const float *terms);

/* How that box's centre and size change with the first four values, each with its own. */
void head_box_slopes(const Head *head, size_t place, const float *terms, float slopes[4]);

#endif
