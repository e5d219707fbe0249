/* Between images and the matrix of what one row of a filter sees at each output pixel. */
#ifndef NN_KERNELS_PATCHES_H
#define NN_KERNELS_PATCHES_H

#include "base/isa.h"
#include "nn/geometry.h"

/* Output pixels, counted through a whole batch, and a row of the filter. */
typedef struct {
    size_t first, count;
    int filter_y;
} PatchRange;

/* Patches are [pixel][bin][filter_x][input]. */
typedef struct {
    void (*gather)(const Geometry *geometry, PatchRange range, const float *images, float *patches);
    void (*scatter_add)(const Geometry *geometry, PatchRange range, const float *patches,
                        float *images);
} PatchKernels;

DECLARE_KERNELS(PatchKernels, patches);

#endif
