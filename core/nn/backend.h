/* What runs a network's operations on one kind of processor. */
#ifndef NN_BACKEND_H
#define NN_BACKEND_H

#include "nn/network.h"

/* One operation's part of a pass. */
typedef struct {
    Mode mode;
    size_t samples;
    bool reset;
    const void *inputs[OPERATION_INPUTS];
    void *output;
    float *saved;           /* activations kept for backward; absent in MODE_INFER */
    float *input_saved;     /* those of the operation that made the first input */
    float *output_gradient; /* backward may overwrite it */
    float *input_gradients[OPERATION_INPUTS];
    bool accumulate[OPERATION_INPUTS];
} OperationPass;

/* One type of operation. Only `forward` is required. */
typedef struct {
    size_t state_bytes;
    /*
     * Most add to each input's gradient. One that sets them does so from the last input to the
     * first, adds only where `accumulate` says, and gets NULL for those that nothing needs.
     */
    bool sets_gradients;
    /*
     * It keeps something between passes. So it gets whole batches and every backward pass, and it
     * leaves its output's gradient as it is. Others change nothing in their state in MODE_INFER.
     */
    bool stateful;
    /* Whether its products are faster with factors of this type. */
    bool (*supports)(const Operation *operation, Element products);
    /* Once, in the operations' order, with a zeroed state. It may declare parameters. */
    bool (*begin)(Operation *operation, LoomNetwork *network);
    /* Copies what it needs of the parameters; again when those have changed. */
    bool (*prepare)(Operation *operation, const LoomNetwork *network, LoomError *error);
    bool (*forward)(Operation *operation, const OperationPass *pass, LoomError *error);
    bool (*backward)(Operation *operation, const OperationPass *pass, LoomError *error);
    void (*free)(Operation *operation);
} Executor;

struct Backend {
    const Executor *executors[OPERATION_TYPES];
};

static inline const Executor *executor_of(const LoomNetwork *network, const Operation *operation)
{
    return network->backend->executors[operation->type];
}

#endif
