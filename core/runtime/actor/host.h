/* One process's part of a run: what its actors have in common. */
#ifndef RUNTIME_ACTOR_HOST_H
#define RUNTIME_ACTOR_HOST_H

#include "base/cores.h"
#include "base/interruption.h"
#include "runtime/train/training.h"
#include "runtime/transport/transport.h"

typedef struct {
    const Plan *plan;
    Transport transport;
    Training training;
    Cores *cores;
    struct Direct *direct; /* NULL unless the run is one of direct.h, and has no transport */
    Interrupt interrupt;   /* ends its sources early, even those that wait for input */
    Interrupt stop;        /* raised before any wait fails, so no source takes that for its end */
    LoomNode *actors[PLAN_MAX_NODES]; /* those whose threads run */
} Host;

/*
 * With the plan, cores, interrupts and the transport's first four set. `copies` is for
 * stored_open(). Starts nothing. Whether or not it fails, end with host_close().
 */
bool host_open(Host *host, const int *copies, LoomError *error);

/* Makes every wait of its actors fail. */
void host_stop(Host *host);

/* After actors_stop(), and once any other socket is closed. Harmless if it was not opened. */
void host_close(Host *host);

#endif
