/* IPv4 addresses and TCP ports, and sockets of ZeroMQ on them. All of those speak CURVE. */
#ifndef RUNTIME_PORTS_H
#define RUNTIME_PORTS_H

#include "runtime/keys.h"

/* Both are in this machine's byte order. */
typedef struct {
    uint32_t host;
    uint16_t port;
} Endpoint;

typedef struct {
    char text[24];
} EndpointText;

EndpointText endpoint_text(Endpoint endpoint);

/*
 * NULL is loopback. This machine's own name gives 0, which stands for all its addresses, where it
 * leads to loopback, as it does on many systems: other hosts know the name by another address.
 */
bool ports_resolve(const char *name, uint32_t *host, LoomError *error);

/* The address of this machine from which `host` is reached. Nothing is sent. */
bool ports_own_address(uint32_t host, uint32_t *own, LoomError *error);

/*
 * Listens at the first free port from endpoint->port to `last`, or at any if those are 0, and sets
 * endpoint->port. Returns the descriptor, or -1.
 */
int ports_listen(Endpoint *endpoint, int last, LoomError *error);

/* The socket takes over the listener, which is then -1. Its context needs a Gate. */
bool ports_serve(void *socket, int *listener, const Key *key, LoomError *error);

/* Returns a socket for ports_next_event(), to be closed after the context is shut down, or NULL. */
void *ports_dial(void *context, void *socket, Endpoint endpoint, const Key *key, LoomError *error);

/* What has next happened to a connection, as a ZMQ_EVENT_; 0 for nothing. It never waits. */
int ports_next_event(void *events);

#endif
