/* What the sockets of one process have in common, and how each meets its other end. */
#ifndef RUNTIME_TRANSPORT_TRANSPORT_H
#define RUNTIME_TRANSPORT_TRANSPORT_H

#include "runtime/transport/layout.h"
#include "runtime/transport/sockets.h"
#include "runtime/transport/tcp.h"

/* What a process must know beside the plan. Workers get it from the first process. */
typedef struct {
    int32_t process;
    int32_t placement;
    int32_t rank, ranks; /* among those that train together; else 0 and 1 */
    double patience;
    bool dry;
    bool tracing;
    PrivateFolder folder; /* empty while there is one process */
} ProcessConfig;

typedef struct {
    const Plan *plan;
    ProcessConfig config;
    Layout layout;
    Tcp *tcp; /* NULL if all the processes are on this host, and so share `memory` */
    SharedMemory *memory;
    void *context;
} Transport;

/* With the first four set. `memory` is a memfd. End with transport_close(). */
bool transport_open(Transport *transport, int memory, LoomError *error);

/* Joins a socket to its other end in `process`. `connection` is as in tcp.h. */
bool transport_attach(const Transport *transport, void *socket, int process, int connection,
                      bool binds, LoomError *error);

/* After the context's shutdown, once all its sockets are closed. */
void transport_close(Transport *transport);

#endif
