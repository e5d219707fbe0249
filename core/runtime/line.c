#include "runtime/line.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/sockets.h"

static bool open_socket(Line *line, int type, LoomError *error)
{
    /* A hello with the largest plan fits. */
    const int64_t max_bytes = 16 << 20;
    /* Time for the last note to leave. */
    const int linger_milliseconds = 200;
    line->context = zmq_ctx_new();
    if (!line->context)
        return wire_fail(error, "start ZeroMQ");
    line->socket = socket_new(line->context, type, error);
    return line->socket &&
           ((zmq_setsockopt(line->socket, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes) == 0 &&
             socket_set(line->socket, ZMQ_LINGER, linger_milliseconds) &&
             (type != ZMQ_ROUTER || socket_set(line->socket, ZMQ_ROUTER_MANDATORY, 1))) ||
            wire_fail(error, "open a socket"));
}

bool line_listen(Line *line, Endpoint *endpoint, const Key *key, LoomError *error)
{
    int listener = ports_listen(endpoint, endpoint->port, error);
    bool bound = listener >= 0 && open_socket(line, ZMQ_ROUTER, error) &&
                 gate_open(&line->gate, line->context, key, error) &&
                 ports_serve(line->socket, &listener, key, error);
    if (listener >= 0)
        close(listener);
    return bound;
}

bool line_dial(Line *line, Endpoint endpoint, const Key *key, LoomError *error)
{
    return open_socket(line, ZMQ_DEALER, error) &&
           (line->events = ports_dial(line->context, line->socket, endpoint, key, error));
}

static bool send_frame(Line *line, const void *data, size_t bytes, bool lent, int flags)
{
    while ((lent ? zmq_send_const : zmq_send)(line->socket, data, bytes, flags | ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool line_send(Line *line, const Caller *caller, NoteHead head, const void *body, size_t bytes)
{
    head.version = WIRE_VERSION;
    head.clock = clock_seconds();
    return (line->events || send_frame(line, caller->bytes, caller->length, false, ZMQ_SNDMORE)) &&
           send_frame(line, &head, sizeof head, false, ZMQ_SNDMORE) &&
           send_frame(line, body ? body : "", bytes, head.type == NOTE_PIECE, 0);
}

bool line_receive(Line *line, Note *note)
{
    *note = (Note){.body = ""};
    int count =
        socket_receive_frames(line->socket, note->frames, COUNT_OF(note->frames), ZMQ_DONTWAIT);
    if (count < 0) {
        note_close(note);
        return false;
    }
    zmq_msg_t *frame = note->frames;
    if (!line->events) {
        note->caller.length = (uint8_t)MIN(zmq_msg_size(frame), sizeof note->caller.bytes);
        memcpy(note->caller.bytes, zmq_msg_data(frame++), note->caller.length);
        count--;
    }
    if (count == 2 && zmq_msg_size(frame) == sizeof note->head) {
        memcpy(&note->head, zmq_msg_data(frame), sizeof note->head);
        note->body = zmq_msg_data(frame + 1);
        note->bytes = zmq_msg_size(frame + 1);
    }
    return true;
}

LoomError note_text(const Note *note)
{
    LoomError made = {""};
    for (size_t i = 0; i < MIN(note->bytes, sizeof made.text - 1); i++)
        made.text[i] = (unsigned char)note->body[i] < ' ' ? ' ' : note->body[i];
    return made;
}

void note_close(Note *note)
{
    socket_close_frames(note->frames, COUNT_OF(note->frames));
}

void line_close(Line *line)
{
    if (!line->context)
        return;
    zmq_ctx_shutdown(line->context);
    socket_close(line->socket);
    socket_close(line->events);
    gate_close(&line->gate);
    context_close(line->context);
}
