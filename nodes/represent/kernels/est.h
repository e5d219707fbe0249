/* The loops of est_grid.h, for at least one event. */
#ifndef REPRESENT_KERNELS_EST_H
#define REPRESENT_KERNELS_EST_H

#include <evloom/kernels.h>

#include "../est_grid.h"

typedef struct {
    void (*forward)(const Est *est, const LoomEvents *events, int64_t origin, float *grid);
    void (*backward)(Est *est, const LoomEvents *events, int64_t origin, const float *gradient);
} EstKernels;

DECLARE_KERNELS(EstKernels, est);

#endif
