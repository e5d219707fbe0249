/* A node's connection to a program outside the graph, over the wire that docs/wire.md describes. */
#ifndef RUNTIME_LINK_H
#define RUNTIME_LINK_H

#include "runtime/sockets.h"

/* A script's answers to a message of events. Each has a value for every event attached. */
enum {
    WIRE_MARKS = 48, /* bytes */
    WIRE_SCORES,     /* floats */
};

typedef struct {
    Wire wire;
    void *context;
    /* A descriptor that becomes readable when the program has gone. The link does not own it. */
    int lifeline;
    bool gone, interrupted;
} Link;

/* The program binds the address, before or after this call. Whether or not it fails, close it. */
bool link_open(Link *link, const char *address, int lifeline, LoomError *error);

/*
 * As wire_receive(), but it fails, and sets `gone`, if the program goes first, or `interrupted`
 * if the node is a source and the run is interrupted first.
 */
bool link_receive(Link *link, Envelope *envelope, LoomError *error);

/* Receives a packet that has this type and nothing attached. */
bool link_expect(Link *link, WireType type, LoomError *error);

/* Harmless on a zeroed link. */
void link_close(Link *link);

#endif
