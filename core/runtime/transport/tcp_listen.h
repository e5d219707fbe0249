/* IPv4 addresses and TCP ports, and sockets of ZeroMQ on them. All of those speak CURVE. */
#ifndef RUNTIME_TRANSPORT_TCP_LISTEN_H
#define RUNTIME_TRANSPORT_TCP_LISTEN_H

#include "runtime/transport/keys.h"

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
bool ipv4_resolve(const char *name, uint32_t *host, LoomError *error);

/* The address of this machine from which `host` is reached. Nothing is sent. */
bool ipv4_route_source(uint32_t host, uint32_t *own, LoomError *error);

/*
 * Listens at the first free port from endpoint->port to `last`, or at any if those are 0, and sets
 * endpoint->port. Returns the descriptor, or -1.
 */
int endpoint_listen(Endpoint *endpoint, int last, LoomError *error);

/* The socket takes over the listener, which is then -1. Its context needs an Authenticator. */
bool endpoint_serve(void *socket, int *listener, const Key *key, LoomError *error);

/* As socket_dial(). */
void *endpoint_dial(void *context, void *socket, Endpoint endpoint, const Key *key,
                    LoomError *error);

#endif
