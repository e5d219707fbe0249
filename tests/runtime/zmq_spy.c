/* Preloaded, it appends to the file $ZMQ_SPY a line for each packet that a PAIR socket sends. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum {
    ENVELOPE_BYTES = 96
};

static _Thread_local struct {
    uint16_t type;
    size_t bytes;
} packet;

/* The line has the packet's type and the bytes of all its frames. */
static void note_frame(void *socket, const char *data, size_t bytes, int flags)
{
    int kind = -1;
    zmq_getsockopt(socket, ZMQ_TYPE, &kind, &(size_t){sizeof kind});
    if (kind != ZMQ_PAIR || (!packet.bytes && bytes != ENVELOPE_BYTES)) /* or a monitor's event */
        return;
    if (!packet.bytes)
        memcpy(&packet.type, data + sizeof(uint16_t), sizeof packet.type);
    packet.bytes += bytes;
    if (flags & ZMQ_SNDMORE)
        return;
    const char *path = getenv("ZMQ_SPY");
    int file = open(path ? path : "/dev/null", O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(file, "%d %zu\n", packet.type, packet.bytes);
    close(file);
    packet.bytes = 0;
}

int zmq_send(void *s_, const void *buf_, size_t len_, int flags_)
{
    note_frame(s_, buf_, len_, flags_);
    return ((__typeof__(zmq_send) *)dlsym(RTLD_NEXT, "zmq_send"))(s_, buf_, len_, flags_);
}

int zmq_msg_send(zmq_msg_t *msg_, void *s_, int flags_)
{
    note_frame(s_, zmq_msg_data(msg_), zmq_msg_size(msg_), flags_);
    return ((__typeof__(zmq_msg_send) *)dlsym(RTLD_NEXT, "zmq_msg_send"))(msg_, s_, flags_);
}
