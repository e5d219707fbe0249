/* The training calls of one step, kept so that gradients can pass back through them. */
#ifndef RUNTIME_TAPE_H
#define RUNTIME_TAPE_H

#include "base/list.h"
#include "data/message.h"

typedef struct {
    LoomMessage inputs[LOOM_MAX_PORTS], outputs[LOOM_MAX_PORTS];
    LoomMessage notes;
    bool skipped; /* an input was blank, so that the type never saw it */
} Call;

typedef struct {
    LIST(Call) calls;
    bool recording;    /* the call in hand is the last of `calls` */
    LoomMessage notes; /* of the call in hand */
    BufferPool *notes_pool;
    /* Of the call being revisited. */
    LoomMessage output_gradients[LOOM_MAX_PORTS], input_gradients[LOOM_MAX_PORTS];
} Tape;

/* These three keep nothing unless gradients will come back for the call. */
bool tape_begin_call(LoomNode *node, const LoomMessage *inputs, bool skipped, LoomError *error);
bool tape_add_output(LoomNode *node, int port, const LoomMessage *message, LoomError *error);
void tape_end_call(Tape *tape);

/* For each call, the latest first: gathers its gradients, calls `backward`, and passes them up. */
bool tape_rewind(LoomNode *node, LoomError *error);

void tape_free(Tape *tape);

#endif
