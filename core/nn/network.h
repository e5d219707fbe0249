/* Dense layers joined into a network, which runs forward and backward as one. */
#ifndef NN_NETWORK_H
#define NN_NETWORK_H

#include "base/memory.h"
#include "nn/parameters.h"

typedef struct {
    int width, height, channels;
} Extent;

static inline size_t extent_pixels(Extent extent)
{
    return (size_t)extent.width * extent.height;
}

static inline size_t extent_floats(Extent extent)
{
    return extent_pixels(extent) * extent.channels;
}

/* A tensor in a network. Only `extent` is for those who build one. */
typedef struct Value {
    Extent extent;
    int input, output;      /* the network's port that holds it, or -1 */
    struct Layer *producer; /* NULL for inputs and state */
    int readers, last_read;
    /*
     * Its places in a pass's memory, in floats for each sample: its own, for training, and one that
     * it shares with values of other times, for inference and for its gradient.
     */
    size_t offset, shared_offset;
    struct Value *above; /* while places are given out: the next live value in that memory */
    bool needs_gradient, has_gradient; /* during backward */
    struct Value *source; /* for state: the value that it takes over from the last pass */
    Workspace carried, carried_gradient;
    struct Value *earlier;
} Value;

/* Set the first four and zero the rest. */
typedef struct {
    ParameterSource parameters;
    bool gets_gradients;
    LoomError *error; /* while it is being built */
    bool bfloat16;    /* wherever that pays on this processor */

    Arena arena;
    Value *latest_value;
    struct Layer *first_layer, *last_layer;
    int inputs, outputs;
    bool has_state;
    size_t weight_floats;
    size_t value_floats, kept_floats, shared_floats; /* for each sample */
    size_t carried_samples;
    Workspace gradients;
} Network;

/*
 * Building. These, and the functions of layers.h, return NULL with the network's error set when
 * they fail or are given a NULL value, so that only the outputs need checking.
 */
Value *network_input(Network *network, Extent extent);
bool network_output(Network *network, Value *value);

/* Zero at first and after a reset; otherwise what its `source` was in the pass before. */
Value *network_state(Network *network, Extent extent);

/* Ends the building, and copies what layers need of their parameters; again when those change. */
bool network_prepare(Network *network, LoomError *error);

typedef enum {
    MODE_INFER,
    MODE_FROZEN, /* gradients pass through; norms use their running statistics */
    MODE_LEARN,
} Mode;

typedef struct {
    Mode mode;
    size_t samples;
    bool reset;
    const float *inputs[LOOM_MAX_PORTS];
    float *outputs[LOOM_MAX_PORTS];
    void *memory; /* of network_pass_bytes(); backward needs it as forward left it */
} NetworkPass;

size_t network_pass_bytes(const Network *network, Mode mode, size_t samples);

bool network_forward(Network *network, const NetworkPass *pass, LoomError *error);

/*
 * Gradients are as in LoomBackward. Those of the state go on to the next call, so call it for the
 * latest pass first.
 */
bool network_backward(Network *network, const NetworkPass *pass,
                      const float *const *output_gradients, float *const *input_gradients,
                      LoomError *error);

void network_free(Network *network);

#endif
