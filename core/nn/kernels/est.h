/* The loops of nn/est.h, for at least one event. */
#ifndef NN_KERNELS_EST_H
#define NN_KERNELS_EST_H

#include "base/isa.h"
#include "nn/est.h"

typedef struct {
    void (*forward)(const Est *est, const LoomEvents *events, int64_t origin, float *grid);
    void (*backward)(Est *est, const LoomEvents *events, int64_t origin, const float *gradient);
} EstKernels;

DECLARE_KERNELS(EstKernels, est);

#endif
