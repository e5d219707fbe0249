/* Brings an image of ON minus OFF counts to a range that does not depend on the sensor. */
#ifndef REPRESENT_KERNELS_EDGES_H
#define REPRESENT_KERNELS_EDGES_H

#include <evloom/kernels.h>
#include <evloom/node.h>

enum {
    EDGES_REACH = 2, /* how far away a pixel's neighbours are taken */
    EDGES_SLACK = 16,
};

/* The floats that `normalise` needs beside the image. They begin as zeros. */
static inline size_t edges_spare_floats(LoomSensor size)
{
    return ((size_t)size.width + 2 * EDGES_REACH + EDGES_SLACK) *
           ((size_t)size.height + 2 * EDGES_REACH);
}

typedef struct {
    /*
     * Limits each count s to 1 plus twice the largest of eight neighbours, which tames hot pixels.
     * Then makes it s / sqrt(s * s + e * e), where e is the count at a typical event's pixel.
     */
    void (*normalise)(LoomSensor size, float *image, float *spare);
} EdgeKernels;

DECLARE_KERNELS(EdgeKernels, edges);

#endif
