/* A node's connection to a program outside the graph, over the wire that docs/wire.md describes. */
#ifndef RUNTIME_LIVE_EXTERNAL_PEER_H
#define RUNTIME_LIVE_EXTERNAL_PEER_H

#include "base/interruption.h"
#include "runtime/transport/keys.h"
#include "runtime/transport/sockets.h"

/* A script's answers to a message of events. Each has a value for every event attached. */
enum {
    WIRE_MARKS = 48, /* bytes */
    WIRE_SCORES,     /* floats */
};

typedef struct {
    const char *address; /* ipc://PATH or tcp://HOST:PORT */
    const char *key;     /* a key file; beyond loopback NULL is the usual one, and else none */
    bool binds;
    bool parent;    /* the program started this run, and holds its standard input */
    int64_t memory; /* a descriptor for shared_memory_adopt(), or 0 */
} PeerOptions;

/* Rows of an option table, for PeerOptions that are the field `peering` of a node's state. */
#define PEER_OPTIONS(State)                                                                        \
    LOOM_TEXT(State, peering.address, "address", NULL, "ipc://PATH or tcp://HOST:PORT"),           \
        LOOM_SWITCH(State, peering.binds, "bind", "false",                                         \
                    "listen at the address, instead of connecting to it"),                         \
        LOOM_INPUT(                                                                                \
            State, peering.key, "key", "",                                                         \
            "the CURVE key that both ends hold; beyond loopback, the usual one by default"),       \
        LOOM_SWITCH(                                                                               \
            State, peering.parent, "parent", "false",                                              \
            "the other program holds this run's standard input, and has gone if that ends"),       \
        LOOM_INTEGER(State, peering.memory, "memory", "",                                          \
                     "the descriptor of memory in which that parent exchanges messages", .min = 3, \
                     .max = INT32_MAX)

typedef struct {
    Wire wire;
    LoomNode *node;
    const char *address;
    double hint_due; /* when to tell the user that no program has come */
    void *context;
    Authenticator authenticator;
    /* Readable once the program has gone, and not the peer's own. At -1 the connection tells. */
    int lifeline;
    const char *socket_file; /* to be removed */
    Idler idler;             /* may be set once the peer is open */
    bool met, gone, interrupted;
} ExternalPeer;

/* Either end may come first. Without a lifeline the address must last. End with peer_close(). */
bool peer_open(ExternalPeer *peer, LoomNode *node, const PeerOptions *options, int lifeline,
               LoomError *error);

/* Waits until a packet can be sent. It fails as peer_receive() does. */
bool peer_await(ExternalPeer *peer, LoomError *error);

/*
 * As wire_receive(), but it fails, and sets `gone`, if the program goes first, or `interrupted`
 * if the node is a source and the run is interrupted first.
 */
bool peer_receive(ExternalPeer *peer, Envelope *envelope, LoomError *error);

/* Receives a packet that has this type and nothing attached. */
bool peer_expect(ExternalPeer *peer, WireType type, LoomError *error);

/* Sends a credit or acknowledges the end, unless the program has gone. */
void peer_answer(ExternalPeer *peer, WireType type);

/* Harmless on a zeroed peer. */
void peer_close(ExternalPeer *peer);

#endif
