/* A node's parameters, in the terms of core/nn. */
#ifndef COMMON_NODE_PARAMETERS_H
#define COMMON_NODE_PARAMETERS_H

#include "nn/parameters.h"

ParameterSource node_parameters(LoomNode *node);

/* True at first, and once after each change of the parameters. `seen` starts as zero. */
bool node_parameters_changed(const LoomNode *node, int64_t *seen);

#endif
