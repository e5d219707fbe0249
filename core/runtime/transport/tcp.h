/* One process's edges to other hosts, and its nodes' connections to a supervisor there. */
#ifndef RUNTIME_TRANSPORT_TCP_H
#define RUNTIME_TRANSPORT_TCP_H

#include <stdatomic.h>

#include "base/list.h"
#include "graph/placement.h"
#include "runtime/transport/layout.h"
#include "runtime/transport/tcp_listen.h"

/* A connection is known by the index of its edge. */
enum {
    CONNECTION_TO_SUPERVISOR = PLAN_MAX_EDGES,
    CONNECTION_COUNT,
};

/* Where everything of a run listens. The first process gathers it, and tells the others. */
typedef struct {
    Key key; /* made for this run, so that only the processes that it admitted can connect */
    uint32_t hosts[PLACEMENT_MAX_PROCESSES]; /* 0 for the first one's */
    uint16_t ports[CONNECTION_COUNT];
    uint16_t tracing; /* 1 if the first writes a trace */
} Directory;

typedef struct {
    void *events;
    int peer;
    Endpoint endpoint;
    bool connected, lost;
    double deadline; /* unless it is connected by then, it has failed */
} Dialled;

typedef struct {
    const Placement *placement;
    double patience;
    uint32_t first_host;
    Directory directory;
    int listeners[CONNECTION_COUNT]; /* -1 once a socket has it, or if it is not ours */
    void *context;
    Authenticator authenticator;
    LIST(Dialled) dialled;
    _Atomic double clock_lead; /* how far the first process's clock is ahead of ours */
} Tcp;

/* How often signs of life are sent and looked for. */
static inline double heartbeat_seconds(double patience)
{
    return patience < 5 ? patience / 10 : 0.5;
}

/* End with tcp_close(). */
void tcp_init(Tcp *tcp, const Placement *placement, double patience);

/* Opens a port for each connection that ends here, and enters it in the directory. */
bool tcp_listen(Tcp *tcp, const Plan *plan, const Layout *layout, uint32_t host, LoomError *error);

/* Once the directory is whole, and before the context has any socket of ours. */
bool tcp_enter(Tcp *tcp, void *context, LoomError *error);

bool tcp_attach(Tcp *tcp, void *socket, int peer, int connection, bool binds, LoomError *error);

/* Fails if a connection could not be made, or has broken. Call it a few times a second. */
bool tcp_check(Tcp *tcp, LoomError *error);

/* After the context has been shut down, and before it is terminated. */
void tcp_leave(Tcp *tcp);

void tcp_close(Tcp *tcp);

#endif
