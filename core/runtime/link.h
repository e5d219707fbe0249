/* A node's connection to a program outside the graph, over the wire that docs/wire.md describes. */
#ifndef RUNTIME_LINK_H
#define RUNTIME_LINK_H

#include "base/interruption.h"
#include "runtime/keys.h"
#include "runtime/sockets.h"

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
} LinkOptions;

/* Rows of an option table, for LinkOptions that are the field `linking` of a node's state. */
#define LINK_OPTIONS(State)                                                                        \
    LOOM_TEXT(State, linking.address, "address", NULL, "ipc://PATH or tcp://HOST:PORT"),           \
        LOOM_SWITCH(State, linking.binds, "bind", "false",                                         \
                    "listen at the address, instead of connecting to it"),                         \
        LOOM_INPUT(                                                                                \
            State, linking.key, "key", "",                                                         \
            "the CURVE key that both ends hold; beyond loopback, the usual one by default"),       \
        LOOM_SWITCH(                                                                               \
            State, linking.parent, "parent", "false",                                              \
            "the other program holds this run's standard input, and has gone if that ends"),       \
        LOOM_INTEGER(State, linking.memory, "memory", "",                                          \
                     "the descriptor of memory in which that parent exchanges messages", .min = 3, \
                     .max = INT32_MAX)

typedef struct {
    Wire wire;
    LoomNode *node;
    const char *address;
    double hint_due; /* when to tell the user that no program has come */
    void *context;
    Authenticator authenticator;
    /* Readable once the program has gone, and not the link's own. At -1 the connection tells. */
    int lifeline;
    const char *socket_file; /* to be removed */
    Idler idler;             /* may be set once the link is open */
    bool met, gone, interrupted;
} Link;

/* Either end may come first. Without a lifeline the address must last. End with link_close(). */
bool link_open(Link *link, LoomNode *node, const LinkOptions *options, int lifeline,
               LoomError *error);

/* Waits until a packet can be sent. It fails as link_receive() does. */
bool link_await_program(Link *link, LoomError *error);

/*
 * As wire_receive(), but it fails, and sets `gone`, if the program goes first, or `interrupted`
 * if the node is a source and the run is interrupted first.
 */
bool link_receive(Link *link, Envelope *envelope, LoomError *error);

/* Receives a packet that has this type and nothing attached. */
bool link_expect(Link *link, WireType type, LoomError *error);

/* Sends a credit or acknowledges the end, unless the program has gone. */
void link_answer(Link *link, WireType type);

/* Harmless on a zeroed link. */
void link_close(Link *link);

#endif
