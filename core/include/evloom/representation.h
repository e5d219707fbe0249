/*
 * A representation draws each window of events as one tensor. Its node begins its state with a
 * LoomRepresentation and gives a LoomDrawer. Windows, options and messages are done for it.
 */
#ifndef EVLOOM_REPRESENTATION_H
#define EVLOOM_REPRESENTATION_H

#include <evloom/windows.h>

#pragma GCC visibility push(default)

/* A tensor's data is float [y][x][channel]. */
typedef struct {
    uint32_t width, channels, cells;
} LoomTensorLayout;

/* `state` is the node's. */
typedef struct {
    /* Unless NULL, sets every cell before a window's events. It may read the last tensor. */
    void (*fill)(void *state, const LoomMessage *tensor);
    /* Adds at least one event. Without `fill` it starts from zeros, and may write only its events'
     * pixels. */
    void (*draw)(void *state, const LoomEvents *events, const LoomMessage *tensor);
    /* Unless NULL, has the last word on a window. It must leave pixels without events at zero. */
    void (*complete)(void *state, const LoomMessage *tensor);
    bool in_parts; /* whether a window may be drawn in several calls, which is faster */
    bool timeless; /* it reads no times, which then need not be put in order */
} LoomDrawer;

typedef struct {
    LoomCutter cutter;
    LoomTensorLayout layout;
    LoomDrawer drawer;
    struct LoomCanvases *canvases;
} LoomRepresentation;

/* The first rows of its option table. */
#define LOOM_REPRESENTATION_OPTIONS                                                                \
    LOOM_WINDOW_OPTION(LoomCutter, .recorded = true), LOOM_EVENTS_OPTION(LoomCutter, ),            \
        LOOM_FORGET_OPTION(LoomCutter, )

bool loom_representation_start(LoomRepresentation *self, LoomNode *node, const LoomStream *input,
                               LoomStream *outputs, int64_t channels, LoomDrawer drawer,
                               LoomError *error);
void loom_representation_stop(void *state);

__attribute__((unused)) static const LoomPort loom_representation_outputs[] = {
    {.name = "tensor", .kinds = LOOM_TENSOR, .about = "one for each window"},
    {.name = "events", .kinds = LOOM_EVENTS, .about = "the same window's events"},
    {0},
};

/* The fields of LOOM_NODE, for one that has nothing of its own to learn or free. */
#define LOOM_REPRESENTATION_NODE                                                                   \
    LOOM_CUTTER_NODE, .outputs = loom_representation_outputs, .process = loom_cutter_process,      \
                      .stop = loom_representation_stop

#pragma GCC visibility pop

#endif
