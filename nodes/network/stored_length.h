/* A layer's size, by its stored tensors. */
#ifndef NETWORK_STORED_LENGTH_H
#define NETWORK_STORED_LENGTH_H

#include <evloom/node.h>

static inline int64_t first_axis(const LoomNode *node, const char *name)
{
    LoomShape shape;
    return loom_stored_shape(node, name, &shape) && shape.rank > 0 ? shape.sizes[0] : 0;
}

/*
 * The length of the first axis that three stored tensors share, or 0 if there are none. Two outvote
 * the third, so that a damaged tensor is the one that gets the blame.
 */
static inline int64_t stored_length(const LoomNode *node, const char *first, const char *second,
                                    const char *third)
{
    int64_t length = first_axis(node, second);
    return length == first_axis(node, third) ? length : first_axis(node, first);
}

#endif
