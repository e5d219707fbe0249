#include "runtime/cluster/control.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

static bool open_socket(ControlChannel *channel, int type, LoomError *error)
{
    /* A hello with the largest plan fits. */
    const int64_t max_bytes = 16 << 20;
    /* Time for the last message to leave. */
    const int linger_milliseconds = 200;
    channel->context = context_new(true, error);
    channel->socket = channel->context ? socket_new(channel->context, type, error) : NULL;
    return channel->socket &&
           ((zmq_setsockopt(channel->socket, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes) == 0 &&
             socket_set(channel->socket, ZMQ_LINGER, linger_milliseconds) &&
             (type != ZMQ_ROUTER || socket_set(channel->socket, ZMQ_ROUTER_MANDATORY, 1))) ||
            wire_fail(error, "open a socket"));
}

bool control_listen(ControlChannel *channel, Endpoint *endpoint, const Key *key, LoomError *error)
{
    int listener = endpoint_listen(endpoint, endpoint->port, error);
    bool bound = listener >= 0 && open_socket(channel, ZMQ_ROUTER, error) &&
                 authenticator_open(&channel->authenticator, channel->context, key, error) &&
                 endpoint_serve(channel->socket, &listener, key, error);
    if (listener >= 0)
        close(listener);
    return bound;
}

bool control_dial(ControlChannel *channel, Endpoint endpoint, const Key *key, LoomError *error)
{
    return open_socket(channel, ZMQ_DEALER, error) &&
           (channel->events =
                endpoint_dial(channel->context, channel->socket, endpoint, key, error));
}

bool control_meet_in(ControlChannel *channel, const PrivateFolder *folder, bool listens,
                     LoomError *error)
{
    Address address = address_of(folder, "control", 0);
    if (!open_socket(channel, listens ? ZMQ_ROUTER : ZMQ_DEALER, error))
        return false;
    if (listens)
        return socket_bind(channel->socket, address, error);
    return (channel->events = socket_dial(channel->context, channel->socket, address, error));
}

static bool send_frame(ControlChannel *channel, const void *data, size_t bytes, bool lent,
                       int flags)
{
    while ((lent ? zmq_send_const : zmq_send)(channel->socket, data, bytes, flags | ZMQ_DONTWAIT) <
           0)
        if (errno != EINTR)
            return false;
    return true;
}

bool control_send(ControlChannel *channel, const RoutingId *routing_id, ControlHead head,
                  const void *body, size_t bytes)
{
    head.version = CONTROL_VERSION;
    head.clock = clock_seconds();
    return (channel->events ||
            send_frame(channel, routing_id->bytes, routing_id->length, false, ZMQ_SNDMORE)) &&
           send_frame(channel, &head, sizeof head, false, ZMQ_SNDMORE) &&
           send_frame(channel, body ? body : "", bytes, head.type == CONTROL_PIECE, 0);
}

bool control_receive(ControlChannel *channel, ControlMessage *message)
{
    *message = (ControlMessage){.body = ""};
    int count = socket_receive_frames(channel->socket, message->frames, COUNT_OF(message->frames),
                                      ZMQ_DONTWAIT);
    if (count < 0) {
        control_message_close(message);
        return false;
    }
    zmq_msg_t *frame = message->frames;
    if (!channel->events) {
        message->routing_id.length =
            (uint8_t)MIN(zmq_msg_size(frame), sizeof message->routing_id.bytes);
        memcpy(message->routing_id.bytes, zmq_msg_data(frame++), message->routing_id.length);
        count--;
    }
    if (count == 2 && zmq_msg_size(frame) == sizeof message->head) {
        memcpy(&message->head, zmq_msg_data(frame), sizeof message->head);
        message->body = zmq_msg_data(frame + 1);
        message->bytes = zmq_msg_size(frame + 1);
    }
    return true;
}

LoomError control_message_text(const ControlMessage *message)
{
    LoomError made = {""};
    for (size_t i = 0; i < MIN(message->bytes, sizeof made.text - 1); i++)
        made.text[i] = (unsigned char)message->body[i] < ' ' ? ' ' : message->body[i];
    return made;
}

void control_message_close(ControlMessage *message)
{
    socket_close_frames(message->frames, COUNT_OF(message->frames));
}

void control_close(ControlChannel *channel)
{
    if (!channel->context)
        return;
    zmq_ctx_shutdown(channel->context);
    socket_close(channel->socket);
    socket_close(channel->events);
    authenticator_close(&channel->authenticator);
    context_close(channel->context);
}
