#include "runtime/transport/transport.h"

bool transport_open(Transport *transport, int memory, LoomError *error)
{
    return (transport->memory = shared_memory_new(memory, error)) &&
           (transport->context = context_new(transport->layout.process_count > 1, error)) &&
           (!transport->tcp || tcp_enter(transport->tcp, transport->context, error));
}

bool transport_attach(const Transport *transport, void *socket, int process, int connection,
                      bool binds, LoomError *error)
{
    bool local = process == transport->config.process;
    if (transport->tcp && !local)
        return tcp_attach(transport->tcp, socket, process, connection, binds, error);
    Address address = address_of(local ? NULL : &transport->config.folder, "edge", connection);
    return (binds ? socket_bind : socket_connect)(socket, address, error);
}

void transport_close(Transport *transport)
{
    if (transport->tcp && transport->context)
        tcp_leave(transport->tcp);
    context_close(transport->context);
    shared_memory_free(transport->memory);
}
