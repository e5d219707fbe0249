/* A node's options and its weights: what they supply, and what training stores. */
#ifndef RUNTIME_TRAIN_TRAINED_OPTIONS_H
#define RUNTIME_TRAIN_TRAINED_OPTIONS_H

#include "runtime/observe/reporter.h"
#include "runtime/train/training.h"

typedef struct {
    const Training *training;
    const PlanNode *plan;
    Reporter *reporter;
    const char **values; /* the plan's, with those that the weights supply */
    void *state;         /* the node's, in which they are set */
} NodeOptions;

/* Makes the last two. */
bool node_options_set(NodeOptions *options, Arena *arena, LoomError *error);

/*
 * After `start`, which may have filled some in. A training stores them; any other run warns where
 * they differ from what the weights were trained with.
 */
bool node_options_settle(const NodeOptions *options, LoomError *error);

/* As loom_record() and loom_trained(). */
bool node_options_record(const NodeOptions *options, const char *name, const char *text,
                         LoomError *error);
const char *node_options_trained(const NodeOptions *options, const char *name);

#endif
