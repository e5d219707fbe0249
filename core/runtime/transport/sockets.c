#include "runtime/transport/sockets.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/resources.h"
#include "graph/plan.h"

bool private_folder_make(PrivateFolder *folder, LoomError *error)
{
    static const char pattern[] = "/evloom-XXXXXX";
    const char *parent = secure_getenv("TMPDIR");
    if (!parent || *parent != '/' || strlen(parent) + sizeof pattern > sizeof folder->path)
        parent = P_tmpdir;
    snprintf(folder->path, sizeof folder->path, "%s%s", parent, pattern);
    if (mkdtemp(folder->path))
        return true;
    *folder = (PrivateFolder){0};
    return fail_errno(error, "cannot make a folder for sockets in %s", parent);
}

void private_folder_remove(const PrivateFolder *folder)
{
    DIR *entries = opendir(folder->path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
    rmdir(folder->path);
}

Address address_of(const PrivateFolder *folder, const char *name, int number)
{
    Address address;
    snprintf(address.text, sizeof address.text, "%s://%s/%.12s%d", folder ? "ipc" : "inproc",
             folder ? folder->path : "", name, number);
    return address;
}

void *context_new(bool networked, LoomError *error)
{
    const int max_sockets = 3 * PLAN_MAX_EDGES + 4 * PLAN_MAX_NODES;
    if (!resources_check(CONTEXT_DESCRIPTORS, CONTEXT_THREADS, error))
        return NULL;
    void *context = zmq_ctx_new();
    if (context && zmq_ctx_set(context, ZMQ_MAX_SOCKETS, max_sockets) == 0 &&
        zmq_ctx_set(context, ZMQ_IO_THREADS, networked) == 0)
        return context;
    wire_fail(error, "start ZeroMQ");
    context_close(context);
    return NULL;
}

bool socket_set(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

void *socket_new(void *context, int type, LoomError *error)
{
    const int retry_milliseconds = 2;
    const int kernel_bytes = 4 << 20;
    const int64_t max_bytes = WIRE_MAX_BYTES;
    void *socket = zmq_socket(context, type);
    if (socket && socket_set(socket, ZMQ_LINGER, 0) && socket_set(socket, ZMQ_SNDHWM, 0) &&
        socket_set(socket, ZMQ_RCVHWM, 0) && socket_set(socket, ZMQ_SNDBUF, kernel_bytes) &&
        socket_set(socket, ZMQ_RECONNECT_IVL, retry_milliseconds) &&
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes) == 0)
        return socket;
    wire_fail(error, "open a socket");
    socket_close(socket);
    return NULL;
}

bool socket_bind(void *socket, Address address, LoomError *error)
{
    return zmq_bind(socket, address.text) == 0 || wire_fail(error, "bind a socket");
}

bool socket_connect(void *socket, Address address, LoomError *error)
{
    return zmq_connect(socket, address.text) == 0 || wire_fail(error, "connect a socket");
}

void *socket_dial(void *context, void *socket, Address address, LoomError *error)
{
    const int wanted = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED |
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    Address watched;
    snprintf(watched.text, sizeof watched.text, "inproc://events%p", socket);
    void *events = socket_new(context, ZMQ_PAIR, error);
    if (events &&
        (zmq_socket_monitor(socket, watched.text, wanted) == 0 ||
         wire_fail(error, "watch a socket")) &&
        socket_connect(events, watched, error) && socket_connect(socket, address, error))
        return events;
    socket_close(events);
    return NULL;
}

int socket_next_event(void *events)
{
    zmq_msg_t frames[2];
    uint16_t event = 0;
    if (socket_receive_frames(events, frames, 2, ZMQ_DONTWAIT) > 0)
        memcpy(&event, zmq_msg_data(frames), sizeof event);
    socket_close_frames(frames, 2);
    return event;
}

int socket_receive_frames(void *socket, zmq_msg_t *frames, int room, int flags)
{
    for (int i = 0; i < room; i++)
        zmq_msg_init(&frames[i]);
    zmq_msg_t surplus;
    zmq_msg_init(&surplus);
    int count = 0;
    for (bool more = true; more && count >= 0;) {
        zmq_msg_t *frame = count < room ? &frames[count] : &surplus;
        if (zmq_msg_recv(frame, socket, flags) >= 0) {
            more = zmq_msg_more(frame);
            count++;
        } else if (errno != EINTR) {
            count = -1;
        }
    }
    zmq_msg_close(&surplus);
    return count;
}

void socket_close_frames(zmq_msg_t *frames, int room)
{
    for (int i = 0; i < room; i++)
        zmq_msg_close(&frames[i]);
}

void socket_close(void *socket)
{
    if (socket)
        zmq_close(socket);
}

void context_close(void *context)
{
    while (context && zmq_ctx_term(context) != 0 && errno == EINTR)
        continue;
}
