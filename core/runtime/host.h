/* One process's share of a run: what its actors have in common, and their threads. */
#ifndef RUNTIME_HOST_H
#define RUNTIME_HOST_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/cores.h"
#include "runtime/lane.h"
#include "runtime/layout.h"
#include "runtime/sockets.h"
#include "runtime/stored.h"

/* What a process must know beside the plan. Workers get it from the supervisor. */
typedef struct {
    int32_t process;
    int32_t placement;
    bool dry;
    bool tracing;
    PrivateFolder folder; /* empty while there is one process */
} Briefing;

typedef struct {
    const Plan *plan;
    Briefing briefing;
    Layout layout;
    TrainSettings train; /* zeroed unless the graph trains */
    Stored stored;
    Cores *cores;
    Lanes lanes;
    void *context;
    atomic_bool interrupted;
    int bell;                         /* readable from then on */
    LoomNode *actors[PLAN_MAX_NODES]; /* those whose threads run */
    pthread_t threads[PLAN_MAX_NODES];
} Host;

/* Takes over `cores`, even on failure. Starts nothing. */
Host *host_new(const Plan *plan, const Briefing *briefing, Cores *cores, LoomError *error);

/* Starts an actor for each of this process's nodes. */
bool host_start(Host *host, LoomError *error);

/* Ends its sources early, even those that wait for input. */
void host_interrupt(Host *host);

/* Where a socket of this process meets one of `process`. */
Address host_address(const Host *host, int process, const char *name, int number);

/* Whether that process has the same memfd behind its cores and lanes as this one. */
bool host_shares_memory(const Host *host, int process);

/* Stops the actors wherever they have come to. Close any other socket first. NULL is harmless. */
void host_free(Host *host);

#endif
