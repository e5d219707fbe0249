/*
 * Finds a graph whose nodes all wait for each other, as they do when one holds back windows that a
 * join needs. An actor that has waited long says on what, and how much it has sent on each edge.
 * If all have, and nothing that they wait for is on its way, none will ever move. No slow node can
 * be mistaken for that, however stale the reports: the first to wake would need a packet that was
 * counted.
 */
#ifndef RUNTIME_OBSERVE_DEADLOCK_H
#define RUNTIME_OBSERVE_DEADLOCK_H

#include "runtime/observe/reporter.h"

/* The actor's side: from now on it reports each long wait. */
bool deadlock_watch(Reporter *reporter, Ports *ports, LoomError *error);

typedef enum {
    WAIT_UNKNOWN,
    WAIT_REPORTED,
    WAIT_NEVER, /* it is done */
} WaitState;

/* The supervisor's side. Zeroed, it knows nothing. */
typedef struct {
    WaitState states[PLAN_MAX_NODES];
    Count awaited[PLAN_MAX_NODES];     /* packets received there */
    uint64_t sent[2 * PLAN_MAX_EDGES]; /* by each end */
    uint64_t answers[PLAN_MAX_NODES];  /* by the supervisor, who keeps this current */
} Waits;

/* Takes a WIRE_WAITING, and fails if it completes a deadlock. */
bool deadlock_check(Waits *waits, const Plan *plan, int node, Count awaited, const Count *sent,
                    size_t sent_count, LoomError *error);

/* The node has finished; fails if all the others are in a deadlock. */
bool deadlock_check_without(Waits *waits, const Plan *plan, int node, LoomError *error);

#endif
