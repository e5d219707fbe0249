#include "runtime/transport/tcp.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/transport/sockets.h"

void tcp_init(Tcp *tcp, const Placement *placement, double patience)
{
    *tcp = (Tcp){.placement = placement, .patience = patience};
    memset(tcp->listeners, -1, sizeof tcp->listeners);
}

static bool listen_for(Tcp *tcp, int connection, uint32_t host, LoomError *error)
{
    Endpoint endpoint = {host, (uint16_t)tcp->placement->min_port};
    tcp->listeners[connection] = endpoint_listen(&endpoint, (int)tcp->placement->max_port, error);
    tcp->directory.ports[connection] = endpoint.port;
    return tcp->listeners[connection] >= 0;
}

bool tcp_listen(Tcp *tcp, const Plan *plan, const Layout *layout, uint32_t host, LoomError *error)
{
    int own = tcp->placement->own;
    bool listening = own || listen_for(tcp, CONNECTION_TO_SUPERVISOR, host, error);
    for (int edge = 0; listening && edge < plan->edge_count; edge++)
        if (layout->process[plan->edges[edge].to] == own &&
            layout->process[plan->edges[edge].from] != own)
            listening = listen_for(tcp, edge, host, error);
    return listening;
}

bool tcp_enter(Tcp *tcp, void *context, LoomError *error)
{
    tcp->context = context;
    return authenticator_open(&tcp->authenticator, context, &tcp->directory.key, error);
}

/*
 * The kernel's probes find a cut between two hosts that both still reach the first, and unlike
 * ZeroMQ's heartbeats never wait behind data. A peer that is still fetching weights accepts the
 * connection long before it shakes hands.
 */
static bool make_watchful(const Tcp *tcp, void *socket, LoomError *error)
{
    return (socket_set(socket, ZMQ_TCP_KEEPALIVE, 1) &&
            socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, 1) &&
            socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, 1) &&
            socket_set(socket, ZMQ_TCP_MAXRT, (int)(tcp->patience * 1e3)) &&
            socket_set(socket, ZMQ_HANDSHAKE_IVL, 0)) ||
           wire_fail(error, "open a socket");
}

bool tcp_attach(Tcp *tcp, void *socket, int peer, int connection, bool binds, LoomError *error)
{
    const Directory *directory = &tcp->directory;
    if (binds)
        return endpoint_serve(socket, &tcp->listeners[connection], &directory->key, error);
    uint32_t host = directory->hosts[peer] ? directory->hosts[peer] : tcp->first_host;
    Dialled dialled = {.peer = peer,
                       .endpoint = {host, directory->ports[connection]},
                       .deadline = clock_seconds() + tcp->patience};
    if (!LIST_RESERVE(&tcp->dialled, 1, error) || !make_watchful(tcp, socket, error))
        return false;
    dialled.events = endpoint_dial(tcp->context, socket, dialled.endpoint, &directory->key, error);
    return dialled.events && LIST_ADD(&tcp->dialled, dialled, error);
}

/* If the peer has died or failed, the first process is given a moment to say so, and why. */
static void follow_events(Dialled *dialled, double moment)
{
    for (int event; !dialled->lost && (event = socket_next_event(dialled->events));) {
        dialled->connected = event == ZMQ_EVENT_CONNECTED || event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        dialled->lost = !dialled->connected;
        dialled->deadline = clock_seconds() + moment;
    }
}

bool tcp_check(Tcp *tcp, LoomError *error)
{
    for (size_t i = 0; i < tcp->dialled.count; i++) {
        Dialled *dialled = &tcp->dialled.items[i];
        follow_events(dialled, MIN(1, tcp->patience / 2));
        if (!dialled->connected && clock_seconds() > dialled->deadline)
            return loom_fail(error, "%s process \"%s\" at %s",
                             dialled->lost ? "the network lost the connection to"
                                           : "the network does not let it reach",
                             tcp->placement->processes[dialled->peer].name,
                             endpoint_text(dialled->endpoint).text);
    }
    return true;
}

void tcp_leave(Tcp *tcp)
{
    while (tcp->dialled.count)
        socket_close(tcp->dialled.items[--tcp->dialled.count].events);
    authenticator_close(&tcp->authenticator);
}

void tcp_close(Tcp *tcp)
{
    for (int connection = 0; connection < CONNECTION_COUNT; connection++)
        if (tcp->listeners[connection] >= 0)
            close(tcp->listeners[connection]);
    free(tcp->dialled.items);
}
