/*
 * The refractory filter waits on memory, so it keeps only the low 32 bits of each pixel's time, and
 * makes sure that all of those lie near one centre.
 */
#ifndef SUBSAMPLE_KERNELS_REFRACTORY_H
#define SUBSAMPLE_KERNELS_REFRACTORY_H

#include <evloom/kernels.h>
#include <evloom/node.h>

typedef struct {
    int64_t period_us;
    int after_any;
    uint32_t *last;
    uint32_t width, pixels;
    int64_t centre; /* LOOM_LONG_AGO before the first event */
} Refractory;

typedef struct {
    void (*move_centre)(Refractory *self, int64_t t);
    /* Marks events from `first` on, up to one that is far from the centre. Returns its place. */
    size_t (*mark_near)(const Refractory *self, const LoomEvents *events, size_t first, bool *keep);
} RefractoryKernels;

DECLARE_KERNELS(RefractoryKernels, refractory);

#endif
