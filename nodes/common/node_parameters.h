/* A node's parameters and mode, in the terms of core/nn. */
#ifndef COMMON_NODE_PARAMETERS_H
#define COMMON_NODE_PARAMETERS_H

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

#endif
