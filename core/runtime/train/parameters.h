/* A node's parameters: loading and updating them. */
#ifndef RUNTIME_TRAIN_PARAMETERS_H
#define RUNTIME_TRAIN_PARAMETERS_H

#include "runtime/observe/reporter.h"
#include "runtime/train/training.h"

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
    const Training *training;
    const PlanNode *owner;
    Reporter *reporter;
    Arena *arena;
    struct SavedState *saved; /* see saving.h */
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

/* These five are as evloom/node.h describes them. Without `learns` a parameter is not trained. */
LoomParameter *parameters_add(Parameters *parameters, const LoomParameterSpec *spec, bool learns,
                              LoomError *error);
void parameters_release(Parameters *parameters, LoomParameter *parameter);
bool parameters_stored_shape(const Parameters *parameters, const char *pattern, LoomShape *shape);
bool parameters_stored_values(const Parameters *parameters, const char *name,
                              const LoomShape *shape, float *values, LoomError *error);
bool tensor_check_unused(const Plan *plan, const char *path, const char *tensor, LoomError *error);

/* Fails on a tensor that belongs to no node of the graph. `weights` may be NULL. */
bool parameters_check_owners(const Plan *plan, const Safetensors *weights, LoomError *error);

/* After `start`, when all have been declared. Fails on a tensor of the node's that was not. */
bool parameters_after_start(Parameters *parameters, LoomError *error);

/* Of all its gradients. One that is not finite is a failure, by name. */
bool parameters_squared_norm(Parameters *parameters, double *sum, LoomError *error);

void parameters_update(Parameters *parameters, const Update *update);

void parameters_free(Parameters *parameters);

#endif
