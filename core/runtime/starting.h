/* Starting one node, as soon as the shapes of its inputs are known. */
#ifndef RUNTIME_STARTING_H
#define RUNTIME_STARTING_H

#include <evloom/node.h>

/* Sets its options, calls `start`, announces its outputs, and tells the supervisor it is ready. */
bool actor_start(LoomNode *node, LoomError *error);

#endif
