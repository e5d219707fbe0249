/* What one process knows of a run's weights and training, and the order of the rounds. */
#ifndef RUNTIME_TRAIN_TRAINING_H
#define RUNTIME_TRAIN_TRAINING_H

#include <pthread.h>

#include "base/text_key.h"
#include "graph/plan.h"
#include "runtime/train/stored.h"
#include "runtime/transport/wire.h"

/* Ranks that train together must all take an interrupt at the same step. */
typedef struct {
    pthread_mutex_t lock;
    int64_t passed; /* the last step after which the source has asked */
    int64_t step;   /* 0 until they have agreed */
} Ending;

typedef struct {
    const Plan *plan;
    int rank, ranks;
    TrainSettings settings; /* zeroed unless the graph trains */
    Stored stored;
    Ending ending;
} Training;

/* With the first three set. `copies` is for stored_open(). End with stored_close(). */
bool training_open(Training *training, const int *copies, LoomError *error);

/* The key of a node's random numbers. Replicas have the same. */
static inline uint64_t node_seed(const Plan *plan, const PlanNode *node)
{
    return key_from_name(plan->seed, node->origin);
}

/* How many batches make one step. */
static inline int64_t training_batches(const Training *training)
{
    return training->settings.accumulate * training->ranks;
}

/* A resumed run first saves, since the one before may have died between checkpoint and weights. */
Round round_first(const Training *training);

/* For the source, which decides the order. After the last comes ROUND_REST. */
Round round_after(Training *training, Round round, bool interrupted);

#endif
