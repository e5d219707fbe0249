/*
 * One end of an edge. Messages flow down it and gradients up, each against credits that the other
 * end gives back as it finishes with them.
 */
#ifndef RUNTIME_TRANSPORT_EDGE_H
#define RUNTIME_TRANSPORT_EDGE_H

#include "runtime/transport/transport.h"

typedef struct {
    Wire wire;
    const Plan *plan;
    const PlanNode *own, *peer; /* the nodes at this end and at the other */
    int index;                  /* in the plan */
    bool upper;                 /* the end that sends messages */
    int port;                   /* of the node that has this end */
    int slack;                  /* stages that the edge skips */
    Credit credit;              /* that this end may spend */
    Credit owed;                /* to the other end, counting what this one still holds */
    bool batched;               /* credits go back several at a time */
    bool carries_gradients, live;
    LoomStream stream, gradient;
    BufferPool *pool; /* for gradients, and for what has to be copied */
} Edge;

typedef struct {
    WireType type; /* a message, a gradient, a round's end or the stream's; 0 for nothing */
    LoomMessage message;
    Round round;
    Completeness completeness; /* of an end */
} Arrival;

/* Whether or not it fails, end with edge_close(). */
bool edge_open(Edge *edge, const Transport *transport, int index, bool upper, LoomError *error);

/* Harmless on a zeroed one. */
void edge_close(Edge *edge);

/* The upper end says what will come, and the lower end waits to learn it. */
bool edge_announce(Edge *edge, const LoomStream *stream, Terms terms, LoomError *error);
bool edge_await_stream(Edge *edge, LoomError *error);

/* Whether messages pass in shared memory, so that those made there need no copy. */
static inline bool edge_shares_memory(const Edge *edge)
{
    return edge->wire.passing == PASS_PLACE;
}

/* Among replicas: whether this edge takes the message that has `earlier` before it at this node. */
static inline bool edge_has_turn(const Edge *edge, int64_t earlier)
{
    return (edge->own->replica + earlier * edge->own->replicas) % edge->peer->replicas ==
           edge->peer->replica;
}

/* A message down or a gradient up, once there is credit. The caller keeps its reference. */
bool edge_send(Edge *edge, const LoomMessage *message, LoomError *error);

/* Likewise; but where the edge may drop, it sends LOOM_DROPPED rather than wait, and sets
 * `dropped`. */
bool edge_offer(Edge *edge, const LoomMessage *message, bool *dropped, LoomError *error);

bool edge_send_round(Edge *edge, Round round, LoomError *error);

/* The second of these returns once the lower end has received everything. */
bool edge_send_end(Edge *edge, Completeness completeness, LoomError *error);
bool edge_await_end(Edge *edge, LoomError *error);

bool edge_receive(Edge *edge, Arrival *arrival, LoomError *error);

/* This end has finished with the message or gradient that it received last. */
bool edge_give_credit(Edge *edge, LoomError *error);

#endif
