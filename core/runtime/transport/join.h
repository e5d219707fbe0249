/* Brings a node's inputs together, one window at a time. */
#ifndef RUNTIME_TRANSPORT_JOIN_H
#define RUNTIME_TRANSPORT_JOIN_H

#include "runtime/transport/edge.h"

/* An input that is not loose. It has several edges if replicas feed it in turn. */
typedef struct {
    Edge *edges;
    int edge_count;
    Edge *current;   /* on which the head came */
    Arrival head;    /* what has come and is not used up */
    int64_t taken;   /* messages so far */
    bool owes_reset; /* that of a message which was dropped */
} Inlet;

typedef struct {
    Inlet inlets[LOOM_MAX_PORTS];
    int inlet_count;
} Join;

typedef struct {
    WireType type; /* WIRE_MESSAGE, WIRE_ROUND or WIRE_END */
    Round round;
    Completeness completeness;
    LoomMessage messages[LOOM_MAX_PORTS]; /* by port, lent until join_release() */
    const LoomHeader *blank;              /* of the first that is blank, or NULL */
} Joined;

/* Waits for every input. A blank is cut to the windows that all of them cover. */
bool join_next(Join *join, Joined *joined, LoomError *error);

/* Drops the messages, and lets their senders send more. */
bool join_release(Join *join, const Joined *joined, LoomError *error);

/* For a node that pulls: one input's next message, which the caller owns, or its end. */
bool join_take(Join *join, int port, Arrival *arrival, LoomError *error);

/* Waits until any of the `*ports`, a sum of bits, has something to take, and leaves those. */
bool join_await(Join *join, unsigned *ports, double seconds, LoomError *error);

#endif
