/* One process's part of a run: what its actors have in common. */
#ifndef RUNTIME_ACTOR_HOST_H
#define RUNTIME_ACTOR_HOST_H

#include <stdatomic.h>

#include "base/cores.h"
#include "runtime/train/training.h"
#include "runtime/transport/transport.h"

/* What a process that was started apart from the others has from them. Zeroed, it has nothing. */
typedef struct {
    Tcp *tcp;
    const int *copies; /* for stored_open() */
} Outside;

typedef struct {
    const Plan *plan;
    Transport transport;
    Training training;
    Cores *cores;
    struct Direct *direct; /* NULL unless the run is one of direct.h, and has no transport */
    atomic_bool stopping;  /* set before any wait fails, so no source takes that for its end */
    atomic_int signal;     /* that has interrupted the run, or 0 */
    atomic_bool interrupted;
    int bell;                         /* readable from then on */
    int stop_bell;                    /* likewise for `stopping` */
    LoomNode *actors[PLAN_MAX_NODES]; /* those whose threads run */
} Host;

/* `cores` must outlast it. Starts nothing. */
Host *host_new(const Plan *plan, const Briefing *briefing, Outside outside, Cores *cores,
               LoomError *error);

/* Ends its sources early, even those that wait for input. `signal` may be 0. */
void host_interrupt(Host *host, int signal);

/* Makes every wait of its actors fail. */
void host_stop(Host *host);

/* After actors_stop(), and once any other socket is closed. NULL is harmless. */
void host_free(Host *host);

#endif
