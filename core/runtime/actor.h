/* One running node: the thread that calls its type, and all that it owns. */
#ifndef RUNTIME_ACTOR_H
#define RUNTIME_ACTOR_H

#include "base/memory.h"
#include "runtime/host.h"
#include "runtime/join.h"
#include "runtime/lag.h"
#include "runtime/parameters.h"
#include "runtime/reporter.h"
#include "runtime/saving.h"
#include "runtime/tap.h"
#include "runtime/tape.h"

typedef struct {
    BufferPool *pool;
    Tap *tap;
    int64_t sent;
} Output;

struct LoomNode {
    Host *host;
    int index;
    const PlanNode *plan;
    Arena arena;
    void *state;
    const char **values; /* the plan's, with those that the weights supply */
    bool started;        /* so that `stop` is owed */

    Join join;
    LoomStream input_streams[LOOM_MAX_PORTS], output_streams[LOOM_MAX_PORTS];
    Output outputs[LOOM_MAX_PORTS];
    Edge *out_edges; /* in the plan's order */
    int out_edge_count;
    Reporter reporter;
    ClockLead clock_lead;
    WindowRhythm rhythm; /* as the supervisor has it */

    LoomRound round;
    int64_t batch;   /* of the step in hand, counting this rank's */
    bool ended;      /* by loom_end() */
    bool round_sent; /* a message with LOOM_STEP_END has gone out in this round */
    bool live, unrepeatable;
    bool frozen;
    bool gets_gradients;
    Parameters parameters;
    Tape tape;
    Restored *restored;
};

/* Opens its sockets. */
LoomNode *actor_new(Host *host, int index, LoomError *error);

/* The body of its thread. It tells the supervisor how it ends. */
void *actor_live(void *actor);

/* Once its thread has gone. */
void actor_free(LoomNode *node);

#endif
