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

#endif
