/* Updating parameters from their gradients, as PyTorch's optimisers do. */
#ifndef NN_OPTIMISER_H
#define NN_OPTIMISER_H

#include <evloom/node.h>

enum {
    OPTIMISER_SGD,
    OPTIMISER_ADAM,
    OPTIMISER_ADAMW,
};

typedef struct {
    int method;
    double momentum; /* for Adam, the first beta; the second is 0.999 and epsilon 1e-8 */
    double weight_decay;
    double clip_value; /* 0 for no limit */
} OptimiserSettings;

/* What all parameters share in one update. */
typedef struct {
    int64_t number; /* from 1 */
    double rate;
    double scale; /* of the gradients, before their elements are clipped */
} Update;

/* A run of parameters with their optimiser's state, which begins as zeros. */
typedef struct {
    size_t count;
    float *values, *gradient;
    float *mean;
    float *square; /* Adam's alone */
} Trainable;

/* Updates the values, and clears the gradient. */
void optimiser_update(const OptimiserSettings *settings, const Update *update,
                      const Trainable *trainable);

/* The sum of squares; finite if and only if every value is. */
double squared_norm(const float *values, size_t count);

/* Adds each term to its sum. */
void accumulate_floats(float *sums, const float *terms, size_t count);

#endif
