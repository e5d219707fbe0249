/* The loops of nn/optimiser.h. */
#ifndef NN_KERNELS_OPTIMISER_H
#define NN_KERNELS_OPTIMISER_H

#include "base/isa.h"
#include "nn/optimiser.h"

/* The constants of one update. */
typedef struct {
    float scale, clip;
    float coupled_decay; /* of the value, added to its gradient */
    float kept;          /* share of the value that decoupled decay leaves */
    float momentum, fresh_share;
    float rate;
    float square_correction;
} Coefficients;

typedef struct {
    void (*sgd)(Coefficients by, const Trainable *trainable);
    void (*adam)(Coefficients by, const Trainable *trainable);
    double (*squared_norm)(const float *values, size_t count);
} OptimiserKernels;

DECLARE_KERNELS(OptimiserKernels, optimiser);

#define ADAM_BETA2 0.999

#endif
