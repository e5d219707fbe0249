/* One process's share of a run: what its actors have in common, and their threads. */
#ifndef RUNTIME_HOST_H
#define RUNTIME_HOST_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/cores.h"
#include "runtime/layout.h"
#include "runtime/sockets.h"
#include "runtime/stored.h"
#include "runtime/tcp.h"

/* What a process must know beside the plan. Workers get it from the supervisor. */
typedef struct {
    int32_t process;
    int32_t placement;
    int32_t rank, ranks; /* among those that train together; else 0 and 1 */
    double patience;
    bool dry;
    bool tracing;
    PrivateFolder folder; /* empty while there is one process */
} Briefing;

/* What a process that was started apart from the others has from them. Zeroed, it has nothing. */
typedef struct {
    Tcp *tcp;
    const int *copies; /* for stored_open() */
} Outside;

/* Ranks that train together must all take an interrupt at the same step. */
typedef struct {
    pthread_mutex_t lock;
    int64_t passed; /* the last step after which the source has asked */
    int64_t step;   /* 0 until they have agreed */
} Ending;

typedef struct {
    const Plan *plan;
    Briefing briefing;
    Layout layout;
    TrainSettings train; /* zeroed unless the graph trains */
    Stored stored;
    Cores *cores;
    SharedMemory *memory; /* in the same memfd as the cores */
    void *context;
    Tcp *tcp; /* NULL unless the other processes may be on other hosts */
    Ending ending;
    atomic_bool stopping; /* set before any wait fails, so no source takes that for its end */
    atomic_int signal;    /* that has interrupted the run, or 0 */
    atomic_bool interrupted;
    int bell;                         /* readable from then on */
    int stop_bell;                    /* likewise for `stopping` */
    LoomNode *actors[PLAN_MAX_NODES]; /* those whose threads run */
    pthread_t threads[PLAN_MAX_NODES];
} Host;

/* `cores` must outlast it. Starts nothing. */
Host *host_new(const Plan *plan, const Briefing *briefing, Outside outside, Cores *cores,
               LoomError *error);

/* Starts an actor for each of this process's nodes. */
bool host_start(Host *host, LoomError *error);

/* Ends its sources early, even those that wait for input. `signal` may be 0. */
void host_interrupt(Host *host, int signal);

/* Joins a socket to its other end in `process`. `connection` is as in tcp.h. */
bool host_attach(const Host *host, void *socket, int process, int connection, bool binds,
                 LoomError *error);

/* How many batches make one step of training. */
static inline int64_t host_batches(const Host *host)
{
    return host->train.accumulate * host->briefing.ranks;
}

/* Whether the other processes have the same memfd behind their cores and memory. */
bool host_shares_memory(const Host *host);

/* Stops the actors wherever they have come to. Close any other socket first. NULL is harmless. */
void host_free(Host *host);

#endif
