/* Moves and drops a message's events in one pass, a block at a time, so that all stays in cache. */
#ifndef GEOMETRY_SIEVE_H
#define GEOMETRY_SIEVE_H

#include <evloom/node.h>

#include "../subsample/kernels/select.h"
#include "kernels/axes.h"

enum {
    BLOCK_EVENTS = 1024
};

typedef struct {
    LoomEvents events; /* its x and y may be pointed at the two below */
    size_t first;      /* its place in the message */
    uint16_t x[BLOCK_EVENTS], y[BLOCK_EVENTS];
    bool keep[BLOCK_EVENTS + 64];
} Block;

/* Fills in `keep`. */
typedef void BlockMarker(const void *context, Block *block);

typedef struct {
    const AxisKernels *axes;
    const SelectKernels *select;
    LoomSensor grid; /* of the output */
    bool windowed;
} Sieve;

Sieve sieve_for(const LoomStream *output);

/* For a marker that has filled the block's own x and y: keeps the events that are on the grid. */
void sieve_keep_inside(const Sieve *self, Block *block);

/* Makes a message for the first output, of the marked events. Send it or drop it. */
bool sieve_events(const Sieve *self, LoomNode *node, const LoomMessage *input, BlockMarker *mark,
                  const void *context, LoomMessage *output, LoomError *error);

/* The input of most nodes that move events, and their output. */
extern const LoomPort moving_inputs[], moving_outputs[];

#endif
