/* A node's parameters: loading, updating and saving them. node.h declares the rest. */
#ifndef RUNTIME_PARAMETERS_H
#define RUNTIME_PARAMETERS_H

#include "formats/safetensors.h"
#include "graph/plan.h"
#include "nn/optimiser.h"

typedef struct Parameter {
    LoomParameter shown;
    const char *name; /* NODE.TENSOR */
    LoomShape shape;
    float *mean, *square;
    float *before; /* of a statistic, while batches are averaged: as the step found it */
    struct Parameter *next;
} Parameter;

/* As much of a parameter as one core takes at a time. */
typedef struct {
    const Parameter *whole;
    Trainable part;
    double squared_norm;
} Slice;

typedef struct {
    Parameter *first, *last;
    int64_t count, trained;
    int64_t version;
    bool released;
    bool told_fresh;
    Slice *slices; /* of those that are trained */
    size_t slice_count;
    double *sums; /* see averaging.h; NULL while a step has one batch */
    size_t sum_count;
} Parameters;

/* Fails on a tensor that belongs to no node of the graph. `weights` may be NULL. */
bool parameters_check_owners(const Plan *plan, const Safetensors *weights, LoomError *error);

/* After `start`, when all have been declared. Fails on a tensor of the node's that was not. */
bool parameters_after_start(LoomNode *node, LoomError *error);

/* Of all its gradients. One that is not finite is a failure, by name. */
bool parameters_squared_norm(Parameters *parameters, double *sum, LoomError *error);

void parameters_update(LoomNode *node, const Update *update);

void parameters_free(Parameters *parameters);

#endif
