/* A node's parameters and mode, in the terms of core/nn. */
#ifndef NODES_NODE_PARAMETERS_H
#define NODES_NODE_PARAMETERS_H

#include "nn/network.h"

ParameterSource node_parameters(LoomNode *node);

Mode node_mode(const LoomNode *node, const LoomHeader *header);

/* True at first, and once after each change of the parameters. `seen` starts as zero. */
bool node_parameters_changed(const LoomNode *node, int64_t *seen);

/* The length of a stored tensor's first axis, or 0 if the weights have no such tensor. */
int64_t node_stored_length(const LoomNode *node, const char *name);

#endif
