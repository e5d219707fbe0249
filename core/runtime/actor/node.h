/* All that one running node owns. Only this folder includes it. */
#ifndef RUNTIME_ACTOR_NODE_H
#define RUNTIME_ACTOR_NODE_H

#include "runtime/actor/host.h"
#include "runtime/observe/tap.h"
#include "runtime/train/saving.h"
#include "runtime/train/tape.h"
#include "runtime/train/trained_options.h"

typedef struct {
    BufferPool *pool;
    Tap *tap;
    int64_t sent;
} Output;

struct LoomNode {
    Host *host;
    const PlanNode *plan;
    int index;
    pthread_t thread;
    Arena arena;
    NodeOptions options; /* has the state that its callbacks get */
    bool started;        /* so that `stop` is owed */

    Ports ports;
    LoomStream input_streams[LOOM_MAX_PORTS], output_streams[LOOM_MAX_PORTS];
    Output outputs[LOOM_MAX_PORTS];
    Reporter reporter;
    bool live, unrepeatable;
    bool ended; /* by loom_end() */

    LoomRound round;
    int64_t batch;   /* of the step in hand, counting this rank's */
    bool round_sent; /* a message with LOOM_STEP_END has gone out in this round */
    bool frozen, gets_gradients;
    Parameters parameters;
    Tape tape;
};

/* starting.c. A node that has no edges and no thread yet. It needs the host's plan and training. */
LoomNode *node_new(Host *host, int index, LoomError *error);

/* Sets its options, and reads its state from the checkpoint. */
bool node_prepare(LoomNode *node, LoomError *error);

/* Then, with `input_streams` and `live` set: calls `start`, and checks what that has declared. */
bool node_start(LoomNode *node, LoomError *error);

/* Once `stop` has been called, if that is owed. */
void node_free(LoomNode *node);

/* actor.c. Calls `process`. `blank` is the header of an input that is blank, if there is one. */
bool node_process(LoomNode *node, const LoomMessage *inputs, const LoomHeader *blank,
                  LoomError *error);

/* learning.c. Passes the end of a round on, does this node's part in it, and reports. */
bool node_close_round(LoomNode *node, Round round, LoomError *error);

#endif
