/* Moves all of a message's events alike: transposed, and then scaled, or mirrored and shifted. */
#ifndef GEOMETRY_MOVE_H
#define GEOMETRY_MOVE_H

#include "sieve.h"

/* Zeroed, it changes nothing. */
typedef struct {
    int numerator, denominator; /* a scale of at most 1. If it is given, the rest is not */
    bool mirrored;              /* a place becomes shift - place, and else shift + place */
    int shift;
} AxisMove;

typedef struct {
    bool transposed;
    AxisMove x, y;
    bool inverts_polarity; /* only in a move that loses none */
    bool loses_events;     /* some may leave the grid */
} Move;

static inline AxisMove axis_mirrored(bool mirrored, int side)
{
    return (AxisMove){.mirrored = mirrored, .shift = mirrored ? side : 0};
}

/* Takes a place after the move to the place before, but for the transposition. */
LoomMapping move_undone(const Move *move);

/*
 * Makes a message for the first output, under the input's header. Send it or drop it. An input that
 * nobody else holds may be changed.
 */
bool move_events(const Sieve *sieve, LoomNode *node, const Move *move, const LoomMessage *input,
                 LoomMessage *output, LoomError *error);

/* It begins the state of a node that makes one move all the time, through which boxes map back. */
typedef struct {
    Sieve sieve;
    Move move;
} Mover;

void mover_start(Mover *self, Move move, LoomSensor grid, LoomStream *output);

/* Two usual starts: x and y are divided by a whole number, or scaled down to a size. */
void mover_start_dividing(Mover *self, int divisor, LoomStream *output);
void mover_start_resizing(Mover *self, LoomSensor size, LoomStream *output);

bool mover_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error);

/* The fields of LOOM_NODE that are the same for all such nodes. */
#define MOVER_NODE                                                                                 \
    .inputs = moving_inputs, .outputs = moving_outputs, .traits = LOOM_STATELESS | LOOM_SEES_BLANKS

#endif
