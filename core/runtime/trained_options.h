/* A node's options and its weights: what they supply, and what training stores. */
#ifndef RUNTIME_TRAINED_OPTIONS_H
#define RUNTIME_TRAINED_OPTIONS_H

#include "graph/plan.h"

/* Gives an option that has no value the one that the weights have for `owner`'s of that name. */
bool option_recall(LoomNode *node, int row, const PlanNode *owner, LoomError *error);

/*
 * After `start`, which may have filled some in. A training stores them; any other run warns where
 * they differ from what the weights were trained with.
 */
bool options_settle(LoomNode *node, LoomError *error);

#endif
