/* Nodes that run as several copies, each of which takes its turn of the messages. */
#ifndef GRAPH_REPLICAS_H
#define GRAPH_REPLICAS_H

#include "graph/draft.h"

/*
 * Puts copies in the place of each of the plan's nodes that asks for them, and joins every two
 * that some message passes between. `order` has the draft's index for each node of the plan.
 */
bool replicas_expand(Draft *draft, const int *order, LoomError *error);

#endif
