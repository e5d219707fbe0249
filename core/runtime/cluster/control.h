/*
 * The connections between the first process of a run and each of the others. They have a context of
 * their own, so no data can hold them up.
 */
#ifndef RUNTIME_CLUSTER_CONTROL_H
#define RUNTIME_CLUSTER_CONTROL_H

#include <zmq.h>

#include "runtime/transport/sockets.h"
#include "runtime/transport/tcp_listen.h"

/* Raised whenever processes of two versions could not run together. */
enum {
    CONTROL_VERSION = 3
};

typedef enum {
    CONTROL_HELLO = 1,
    CONTROL_REFUSAL,
    CONTROL_HEARTBEAT,
    CONTROL_FILE,
    CONTROL_PIECE,
    CONTROL_WELCOME,
    CONTROL_INTERRUPT,
    CONTROL_STOP,
} ControlType;

/* Every version has this head, a hello and a refusal, so that any can refuse any. */
typedef struct {
    uint16_t version;
    uint16_t type;
    uint32_t file;   /* FILE, PIECE: a StoredFile */
    uint64_t offset; /* PIECE; of a FILE, its size; of an INTERRUPT or STOP, a signal or 0 */
    double clock;    /* the sender's */
} ControlHead;

/* The name by which the first process's socket knows a peer. Zeroed, it is the first process. */
typedef struct {
    uint8_t length;
    uint8_t bytes[255];
} RoutingId;

typedef struct {
    RoutingId routing_id;
    ControlHead head; /* zeroed if the message was malformed */
    const char *body;
    size_t bytes;
    zmq_msg_t frames[3];
} ControlMessage;

typedef struct {
    void *context, *socket;
    void *events; /* of the end that dials; NULL at the first process */
    Authenticator authenticator;
} ControlChannel;

/* The channel is zeroed. Whether or not these fail, end with control_close(). */
bool control_listen(ControlChannel *channel, Endpoint *endpoint, const Key *key, LoomError *error);
bool control_dial(ControlChannel *channel, Endpoint endpoint, const Key *key, LoomError *error);

/* Either of those, between the processes that one run has started. */
bool control_meet_in(ControlChannel *channel, const PrivateFolder *folder, bool listens,
                     LoomError *error);

/*
 * Never waits, and is false if the peer's connection has closed. The body is copied, but that of
 * a CONTROL_PIECE must outlast the channel.
 */
bool control_send(ControlChannel *channel, const RoutingId *routing_id, ControlHead head,
                  const void *body, size_t bytes);

/* Never waits. If a message had come, give it to control_message_close(). */
bool control_receive(ControlChannel *channel, ControlMessage *message);

/* The body as text that is safe to print. */
LoomError control_message_text(const ControlMessage *message);

void control_message_close(ControlMessage *message);

void control_close(ControlChannel *channel);

#endif
