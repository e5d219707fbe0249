/* The loops of the representations. Times never step back within their events. */
#ifndef REPRESENT_KERNELS_DRAW_H
#define REPRESENT_KERNELS_DRAW_H

#include <evloom/kernels.h>
#include <evloom/representation.h>

enum {
    VOLUME_BLOCK = 16 /* cells that one flag of `touched` covers */
};

typedef struct {
    bool bilinear, standardise;
    /* All zero between windows. */
    double *spills;   /* what a cell's sum has beyond 32 bits; up to the end of one more block */
    uint8_t *touched; /* for each block of those */
    uint32_t *list;   /* room for a number for each block */
} Volume;

/* The last two draw at least one event on a tensor of zeros. */
typedef struct {
    /* to = from * factor, but zero where that is next to nothing. The two may be the same. */
    void (*fade)(LoomTensorLayout layout, const float *from, float factor, float *to);
    /* Sets each event's cell to exp((t - now) * rate). */
    void (*stamp)(LoomTensorLayout layout, const LoomEvents *events, int64_t now, float rate,
                  float *surface);
    void (*count)(LoomTensorLayout layout, const LoomEvents *events, float *image);
    void (*count_signed)(LoomTensorLayout layout, const LoomEvents *events, float *image);
    void (*voxels)(LoomTensorLayout layout, const LoomEvents *events, float *grid);
    void (*volume)(LoomTensorLayout layout, const LoomEvents *events, const Volume *volume,
                   float *tensor);
} DrawKernels;

DECLARE_KERNELS(DrawKernels, draw);

#endif
