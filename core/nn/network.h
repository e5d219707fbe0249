/* A list of operations, which a back end runs forward and backward as one. */
#ifndef NN_NETWORK_H
#define NN_NETWORK_H

#include "nn/operations.h"

typedef struct Backend Backend;

extern const Backend cpu_backend;

/* Set the first six and zero the rest. */
struct LoomNetwork {
    const Backend *backend;
    ParameterSource parameters;
    LoomPrecision precision;
    bool trains; /* its graph does, so that the weights may change */
    bool gets_gradients;
    LoomError *error; /* until it is compiled */

    Arena arena;
    LoomTensor *latest_tensor;
    Operation *first_operation, *last_operation;
    int inputs, outputs;
    bool has_state, has_stateful_operation;
    size_t weight_floats, tensor_floats;
    size_t floats[PLANS]; /* for each sample */
    size_t carried_samples;
    Workspace gradients;
};

#define FOR_OPERATIONS(operation, network)                                                         \
    for (Operation *operation = (network)->first_operation; operation; /* NOLINT */                \
         (operation) = (operation)->later)

/* ---- Building; see evloom/network.h for failure ------------------------------------------- */

/* An input of floats; others have their `element` and `bins` set afterwards. */
LoomTensor *network_input(LoomNetwork *network, Extent extent);
bool network_output(LoomNetwork *network, LoomTensor *tensor);

/* Zero at first and after a reset; otherwise what its `source` was in the pass before. */
LoomTensor *network_state(LoomNetwork *network, Extent extent);

/* Appends an operation with zeroed attributes, and its output, of floats. */
Operation *network_append(LoomNetwork *network, OperationType type, LoomTensor *const *inputs,
                          int count, Extent output);

/* Ends the building: runs the passes, and hands the operations to the back end. */
bool network_compile(LoomNetwork *network);

/* ---- Running ------------------------------------------------------------------------------ */

/* Copies what operations need of their parameters; again when those change. */
bool network_prepare(LoomNetwork *network, LoomError *error);

typedef enum {
    MODE_INFER,
    MODE_FROZEN, /* gradients pass through; norms use their running statistics */
    MODE_LEARN,
} Mode;

typedef struct {
    Mode mode;
    size_t samples;
    bool reset;
    const void *inputs[LOOM_MAX_PORTS];
    void *outputs[LOOM_MAX_PORTS];
    void *memory;            /* of network_pass_bytes(); backward needs it as forward left it */
    struct Counter *counter; /* unless NULL, forward adds its cost */
} NetworkPass;

size_t network_pass_bytes(const LoomNetwork *network, Mode mode, size_t samples);

bool network_forward(LoomNetwork *network, const NetworkPass *pass, LoomError *error);

/*
 * Gradients are as in LoomBackward. Those of the state go on to the next call, so call it for the
 * latest pass first.
 */
bool network_backward(LoomNetwork *network, const NetworkPass *pass,
                      const float *const *output_gradients, float *const *input_gradients,
                      LoomError *error);

void network_free(LoomNetwork *network);

#endif
