/* Nodes that a graph marks as "recorded": trained weights keep their types and given options. */
#ifndef GRAPH_RECALL_H
#define GRAPH_RECALL_H

#include "graph/draft.h"

#define RECALL_KEY "train.nodes"

/* Sets the plan's `recorded`, if the draft has such nodes. */
bool recall_record(const Draft *draft, LoomError *error);

/*
 * What a weights file holds under RECALL_KEY, for cJSON_Delete(); else NULL. What is wrong with
 * the file is left for the run to say.
 */
cJSON *recall_read(const char *weights);

/* The type that they have for a node, or NULL. */
const char *recall_type(const cJSON *recalled, const char *name);

/*
 * A type that the caller names gets none of their options. This fails if it is their type and
 * merely lacks some, since it would then pass for the node that they were trained with.
 */
bool recall_check(const Draft *draft, LoomError *error);

/*
 * Gives the node the options that they have for it. Weights may come from anyone, so a type that
 * reads or writes a file, and might run it, is refused.
 */
bool recall_options(const cJSON *recalled, DraftNode *node, LoomError *error);

#endif
