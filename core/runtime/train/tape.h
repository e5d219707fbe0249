/* The training calls of one step, kept so that gradients can pass back through them. */
#ifndef RUNTIME_TRAIN_TAPE_H
#define RUNTIME_TRAIN_TAPE_H

#include "runtime/transport/ports.h"

typedef struct {
    LoomMessage inputs[LOOM_MAX_PORTS], outputs[LOOM_MAX_PORTS];
    LoomMessage saved; /* activations that it keeps for its backward pass */
    bool skipped;      /* an input was blank, so that the type never saw it */
} Call;

typedef struct {
    const Ports *ports;
    LIST(Call) calls;
    bool recording;    /* the call in hand is the last of `calls` */
    LoomMessage saved; /* of the call in hand */
    BufferPool *saved_pool;
    /* Of the call being revisited. */
    LoomMessage output_gradients[LOOM_MAX_PORTS], input_gradients[LOOM_MAX_PORTS];
} Tape;

/* Begins to record a call for which gradients will come back. */
bool tape_begin_call(Tape *tape, const LoomMessage *inputs, bool skipped, LoomError *error);

/* These may come in any call, and keep nothing unless it is being recorded. */
bool tape_add_output(Tape *tape, int port, const LoomMessage *message, LoomError *error);
void *tape_save(Tape *tape, size_t bytes, LoomError *error);
void tape_end_call(Tape *tape);

typedef bool Backward(LoomNode *node, const LoomBackward *pass, LoomError *error);

/* For each call, the latest first: gathers its gradients, calls `backward`, and passes them up. */
bool tape_rewind(Tape *tape, Backward *backward, LoomNode *node, LoomError *error);

void tape_free(Tape *tape);

#endif
