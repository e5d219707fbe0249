/* A node's parameters and mode, in the terms of core/nn. */
#ifndef NODES_NODE_PARAMETERS_H
#define NODES_NODE_PARAMETERS_H

#include "nn/network.h"

ParameterSource node_parameters(LoomNode *node);

Mode node_mode(const LoomNode *node, const LoomHeader *header);

/* True at first, and once after each change of the parameters. `seen` starts as zero. */
bool node_parameters_changed(const LoomNode *node, int64_t *seen);

/*
 * The length of the first axis that three stored tensors share, or 0 if there are none. Two outvote
 * the third, so that a damaged tensor is the one that gets the blame.
 */
int64_t node_stored_length(const LoomNode *node, const char *first, const char *second,
                           const char *third);

enum {
    PRECISION_FLOAT32,
    PRECISION_BFLOAT16
};

#define PRECISION_OPTION(Type, member)                                                             \
    LOOM_CHOICE(Type, member, "precision", "float32",                                              \
                "bfloat16 computes with 16 bits wherever that is faster on this processor",        \
                .choices = "float32|bfloat16")

#endif
