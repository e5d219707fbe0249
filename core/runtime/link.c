#include "runtime/link.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "base/cores.h"
#include "base/interruption.h"

bool link_open(Link *link, const char *address, int lifeline, LoomError *error)
{
    Address local;
    if (strncmp(address, "ipc://", 6) != 0 || strlen(address) >= sizeof local.text)
        return loom_fail(error, "expected a short address that begins with ipc://");
    snprintf(local.text, sizeof local.text, "%s", address);
    *link = (Link){.context = zmq_ctx_new(), .lifeline = lifeline};
    if (!link->context)
        return wire_fail(error, "start ZeroMQ");
    link->wire.socket = socket_new(link->context, ZMQ_PAIR, error);
    return link->wire.socket && socket_connect(link->wire.socket, local, error);
}

bool link_receive(Link *link, Envelope *envelope, LoomError *error)
{
    zmq_pollitem_t items[] = {{.socket = link->wire.socket, .events = ZMQ_POLLIN},
                              {.fd = link->lifeline, .events = ZMQ_POLLIN},
                              {.fd = interruption_bell(), .events = ZMQ_POLLIN}};
    int ready = zmq_poll(items, 1, 0);
    while (ready == 0 || (ready < 0 && errno == EINTR)) {
        Cores *paused = cores_pause();
        ready = zmq_poll(items, interruption_bell() < 0 ? 2 : 3, -1);
        cores_resume(paused);
    }
    if (ready < 0)
        return wire_fail(error, "receive");
    if (items[0].revents)
        return wire_receive(&link->wire, envelope, error);
    link->interrupted = items[2].revents;
    link->gone = !link->interrupted;
    return loom_fail(error, link->gone ? "the Python program has gone" : "the run was interrupted");
}

bool link_expect(Link *link, WireType type, LoomError *error)
{
    Envelope envelope = {0};
    return link_receive(link, &envelope, error) &&
           ((envelope.type == type && !envelope.frames) ||
            loom_fail(error, "a packet of type %d came in place of %d", envelope.type, type));
}

void link_close(Link *link)
{
    socket_close(link->wire.socket);
    while (link->context && zmq_ctx_term(link->context) != 0 && errno == EINTR)
        continue;
    *link = (Link){0};
}
