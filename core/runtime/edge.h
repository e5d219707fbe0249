/*
 * One end of an edge. Messages flow down it and gradients up, each against credits that the other
 * end gives back as it finishes with them.
 */
#ifndef RUNTIME_EDGE_H
#define RUNTIME_EDGE_H

#include "runtime/host.h"

typedef struct {
    Wire wire;
    int index;  /* in the plan */
    bool upper; /* the end that sends messages */
    int port;   /* of the node that has this end */
    int slack;  /* stages that the edge skips */
    int credits;
    bool carries_gradients;
    LoomStream stream, gradient;
    BufferPool *pool; /* for what comes from another process */
} Edge;

typedef struct {
    WireType type; /* a message, a gradient, a round's end or the stream's; 0 for nothing */
    LoomMessage message;
    Round round;
} Arrival;

/* Whether or not it fails, end with edge_close(). */
bool edge_open(Edge *edge, const Host *host, int index, bool upper, LoomError *error);

/* Harmless on a zeroed one. */
void edge_close(Edge *edge);

/* The upper end says what will come, and the lower end waits to learn it. */
bool edge_announce(Edge *edge, const LoomStream *stream, bool wants_gradients, LoomError *error);
bool edge_await_stream(Edge *edge, LoomError *error);

/* A message down or a gradient up, once there is credit. The caller keeps its reference. */
bool edge_send(Edge *edge, const LoomMessage *message, LoomError *error);

bool edge_send_round(Edge *edge, Round round, LoomError *error);

/* The second of these returns once the lower end has received everything. */
bool edge_send_end(Edge *edge, LoomError *error);
bool edge_await_end(Edge *edge, LoomError *error);

bool edge_receive(Edge *edge, Arrival *arrival, LoomError *error);

/* This end has finished with one message or gradient. */
bool edge_give_credit(Edge *edge, LoomError *error);

#endif
