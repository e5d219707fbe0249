/* The typed tensors between a network's operations. Their data is [sample][y][x][bin][channel]. */
#ifndef NN_TENSOR_H
#define NN_TENSOR_H

#include <evloom/network.h>

#include "base/memory.h"

typedef LoomExtent Extent;

static inline size_t extent_pixels(Extent extent)
{
    return (size_t)extent.width * extent.height;
}

static inline size_t extent_floats(Extent extent)
{
    return loom_extent_size(extent);
}

static inline bool extents_equal(Extent a, Extent b)
{
    return a.width == b.width && a.height == b.height && a.channels == b.channels;
}

/* Of a tensor's values, or of the factors of an operation's products. */
typedef enum {
    ELEMENT_FLOAT32,
    ELEMENT_BFLOAT16,
    ELEMENT_INT16,
    ELEMENT_INT8,
    ELEMENT_COUNT, /* a byte, as in LOOM_COUNTS */
    ELEMENT_SPIKE, /* a bit, as in LOOM_SPIKES */
} Element;

/* The three ways in which a pass's memory is laid out. */
typedef enum {
    PLAN_TRAINING,  /* every tensor has a place of its own */
    PLAN_INFERENCE, /* tensors of different lifetimes share one */
    PLAN_GRADIENTS, /* and so do their gradients */
    PLANS
} MemoryPlan;

/* A part of a pass's memory, which tensors use in turn. */
typedef struct Slot {
    size_t start, floats;
    int last_read;
    struct Slot *next;
} Slot;

struct LoomTensor {
    Extent extent;
    int bins;
    Element element;
    int input, output;          /* the network's port that holds it, or -1 */
    struct Operation *producer; /* NULL for inputs and state */
    LoomTensor *source;         /* for state: the tensor that it takes over from the last pass */
    LoomTensor *earlier;

    int readers, last_read;
    size_t offsets[PLANS]; /* in floats for each sample */
    Slot *slot, own_slot;  /* while places are given out; its own is used if no other is free */

    bool needs_gradient, has_gradient; /* during backward */
    Workspace carried, carried_gradient;
};

/* Of one sample; also the floats of its gradient. */
static inline size_t tensor_values(const LoomTensor *tensor)
{
    return extent_floats(tensor->extent) * tensor->bins;
}

/* Of one sample. */
size_t tensor_bytes(const LoomTensor *tensor);

#endif
