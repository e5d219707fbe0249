#include "runtime/sockets.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "base/error.h"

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

static bool set_number(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

void *socket_new(void *context, int type, LoomError *error)
{
    const int retry_milliseconds = 2;
    const int kernel_bytes = 4 << 20;
    const int64_t max_bytes = WIRE_MAX_BYTES;
    void *socket = zmq_socket(context, type);
    if (socket && set_number(socket, ZMQ_LINGER, 0) && set_number(socket, ZMQ_SNDHWM, 0) &&
        set_number(socket, ZMQ_RCVHWM, 0) && set_number(socket, ZMQ_SNDBUF, kernel_bytes) &&
        set_number(socket, ZMQ_RECONNECT_IVL, retry_milliseconds) &&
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

void socket_close(void *socket)
{
    if (socket)
        zmq_close(socket);
}
