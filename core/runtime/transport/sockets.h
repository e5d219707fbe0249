/* Opening ZeroMQ sockets, and the private folder in which those between processes meet. */
#ifndef RUNTIME_TRANSPORT_SOCKETS_H
#define RUNTIME_TRANSPORT_SOCKETS_H

#include <zmq.h>

#include "runtime/transport/wire.h"

/* What a context takes with its first few sockets. ZeroMQ aborts the program if it lacks them. */
enum {
    CONTEXT_DESCRIPTORS = 10,
    CONTEXT_THREADS = 3,
};

/* Only its owner can reach it, and its path leaves room for a socket's name. */
typedef struct {
    char path[80];
} PrivateFolder;

bool private_folder_make(PrivateFolder *folder, LoomError *error);

/* Connections that are made outlast it. Harmless twice, and on a zeroed one. */
void private_folder_remove(const PrivateFolder *folder);

typedef struct {
    char text[128];
} Address;

/* In the folder, or within this process if that is NULL. */
Address address_of(const PrivateFolder *folder, const char *name, int number);

/* A context for any plan's sockets. One whose sockets are all `inproc` needs no `networked`. */
void *context_new(bool networked, LoomError *error);

/* A socket of a ZMQ_ type. Credits bound its queues, and closing it discards them. */
void *socket_new(void *context, int type, LoomError *error);

/* Sets one of the options that are an int, or else errno. */
bool socket_set(void *socket, int option, int value);

/* Either of these two may come first. */
bool socket_bind(void *socket, Address address, LoomError *error);
bool socket_connect(void *socket, Address address, LoomError *error);

/* Connects, and gives a socket for socket_next_event(). Close it after the context's shutdown. */
void *socket_dial(void *context, void *socket, Address address, LoomError *error);

/* What has next happened to a connection, as a ZMQ_EVENT_; 0 for nothing. It never waits. */
int socket_next_event(void *events);

/*
 * Takes one whole message, and keeps its first `room` frames. Returns how many it had, or -1 if
 * none came. Either way, close all `room` of them.
 */
int socket_receive_frames(void *socket, zmq_msg_t *frames, int room, int flags);
void socket_close_frames(zmq_msg_t *frames, int room);

/* NULL is harmless to both. A context waits until all its sockets are closed. */
void socket_close(void *socket);
void context_close(void *context);

#endif
