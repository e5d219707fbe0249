/* What the nodes share that draw each window of events as one tensor. */
#ifndef REPRESENT_REPRESENTATION_H
#define REPRESENT_REPRESENTATION_H

#include "../common/cutter.h"
#include "kernels/draw.h"

enum {
    REPRESENTATION_MAX_CELLS = 1 << 28,
    REPRESENTATION_CANVASES = 6,
};

/* How a representation is drawn. `state` is the node's. */
typedef struct {
    /* Sets every cell before a window's events, instead of zeroing. It may read the last one. */
    void (*fill)(void *state, const LoomMessage *tensor);
    /* Adds at least one event. */
    void (*draw)(void *state, const LoomEvents *events, const LoomMessage *tensor);
    /* Unless NULL, has the last word on a window. It must leave cells without events at zero. */
    void (*complete)(void *state, const LoomMessage *tensor);
    bool in_parts; /* whether a window may be drawn in several calls */
} Drawer;

/*
 * A tensor that was sent, to be used again once its receivers have let go. Where its window had few
 * events, clearing their pixels is far cheaper than clearing all.
 */
typedef struct {
    LoomMessage tensor;
    LoomMessage window; /* if it had few */
} Canvas;

/* The first field of such a node's state. */
typedef struct {
    Cutter cutter;
    Drawer drawer;
    bool begun; /* parts of the open window are on the first canvas */
    const DrawKernels *kernels;
    TensorLayout layout;
    Canvas canvases[REPRESENTATION_CANVASES]; /* the latest first */
} Representation;

#define REPRESENTATION_OPTIONS                                                                     \
    WINDOW_OPTION(Cutter, .recorded = true), WINDOW_EVENTS_OPTION(Cutter, ),                       \
        WINDOW_FORGET_OPTION(Cutter, )

bool representation_start(Representation *self, LoomNode *node, const LoomStream *input,
                          LoomStream *outputs, int64_t channels, Drawer drawer, LoomError *error);
void representation_stop(void *state);

extern const LoomPort representation_outputs[];

/* The fields of LOOM_NODE of those that have nothing of their own to learn or free. */
#define REPRESENTATION_NODE                                                                        \
    CUTTER_NODE, .outputs = representation_outputs, .process = cutter_process,                     \
                 .stop = representation_stop

#endif
