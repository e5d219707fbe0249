/* What the nodes share that draw each window of events as one tensor. */
#ifndef REPRESENT_REPRESENTATION_H
#define REPRESENT_REPRESENTATION_H

#include "data/windower.h"

enum {
    REPRESENTATION_MAX_CELLS = 1 << 28
};

/* Fills in the whole of tensor->data. `state` is the node's. */
typedef void Drawer(void *state, const LoomEvents *events, const LoomMessage *tensor);

/* The first field of such a node's state. */
typedef struct {
    WindowRule rule;
    Windower *windower;
    Drawer *draw;
    size_t width, channels, cells;
} Representation;

#define REPRESENTATION_OPTIONS                                                                     \
    WINDOW_OPTION(Representation, .recorded = true), WINDOW_EVENTS_OPTION(Representation),         \
        WINDOW_FORGET_OPTION(Representation, )

/* The first of a pixel's channels. */
static inline size_t pixel_cell(const Representation *self, uint16_t x, uint16_t y)
{
    return (y * self->width + x) * self->channels;
}

bool representation_start(Representation *self, LoomNode *node, const LoomStream *input,
                          LoomStream *outputs, int64_t channels, Drawer *draw, LoomError *error);
bool representation_process(void *state, LoomNode *node, const LoomMessage *input,
                            LoomError *error);
bool representation_finish(void *state, LoomNode *node, LoomError *error);
void representation_stop(void *state);

extern const LoomPort representation_inputs[], representation_outputs[];

/* The fields of LOOM_NODE that are the same for all of them. */
#define REPRESENTATION_NODE                                                                        \
    .inputs = representation_inputs, .outputs = representation_outputs,                            \
    .traits = LOOM_CUTS_WINDOWS | LOOM_SEES_BLANKS, .process = representation_process,             \
    .finish = representation_finish

#endif
