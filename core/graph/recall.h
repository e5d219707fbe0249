/*
 * What trained weights keep of their graph, and how it shapes a graph that runs them. The options'
 * values follow when the nodes start; see runtime/trained_options.h.
 */
#ifndef GRAPH_RECALL_H
#define GRAPH_RECALL_H

#include "graph/draft.h"

/* {NODE: {"type": TYPE, OPTION: as it was given}}, of subsamplers and nodes marked "recorded". */
#define RECALL_KEY "train.nodes"

/*
 * {NODE: {"type": TYPE}} of the source and the model: all that lay between it and a loss. Beside
 * the type may be "filter": true, of one that passes events on, and "replaced": {OPTION: [the
 * graph's value, the caller's]}.
 */
#define RECALL_MODEL_KEY "train.model"

/* Sets the plan's `recorded` and `model`, if it trains. `order` is check_structure()'s. */
bool recall_record(const Draft *draft, const int *order, LoomError *error);

/*
 * An object for cJSON_Delete(), with whichever of those two keys a weights file has. What is wrong
 * with the file is left for the run to say.
 */
cJSON *recall_read(const char *weights);

/* The type that they have for a recorded node, or NULL. */
const char *recall_type(const cJSON *recalled, const char *name);

/* Whether the model that they were trained as had a node of this name and type. */
bool recall_has_node(const cJSON *recalled, const char *name, const LoomNodeType *type);

/* The graph has a recorded node of this name, so that leaving it out is the caller's choice. */
void recall_offer_place(cJSON *recalled, const char *name);

/*
 * Gives the node the options that they have for it. Weights may come from anyone, so a type that
 * reads or writes a file, and might run it, is refused.
 */
bool recall_options(const cJSON *recalled, DraftNode *node, LoomError *error);

/* Where a setting of the training replaced a value that this graph spells out too, it does again.
 */
void recall_settings(Draft *draft);

/*
 * Fails if the graph has nothing in the place of a filter that the weights were trained behind. A
 * type that the caller names gets none of their options, so it also fails if that is their type
 * and merely lacks some, since it would then pass for the node that they were trained with.
 */
bool recall_check(Draft *draft, LoomError *error);

/* Its options exclude and imply each other, so weights keep them as given, not as resolved. */
bool is_subsampler(const LoomNodeType *type);

#endif
