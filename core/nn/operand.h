/* A batch of images that is read a piece at a time, so that its last step can be taken in cache. */
#ifndef NN_OPERAND_H
#define NN_OPERAND_H

#include "nn/kernels/channelwise.h"

typedef struct {
    const float *values;
    int width, height, bins, channels;
    /* At most one of these is applied as it is read, and only without bins. */
    const Epilogue *epilogue;
    const Blend *blend;
    const float *x; /* for the blend */
    bool bfloat16;  /* `values` and `x` are in bfloat16; only with one of those steps */
} Operand;

/* Successive pixels: in place, or else in `scratch`. */
const float *operand_pixels(const Operand *operand, size_t first, size_t count, float *scratch);

/* The same in bfloat16, always in `scratch`, where they may already lie. */
const float *operand_bfloat16_pixels(const Operand *operand, size_t first, size_t count,
                                     float *scratch);

/* Writes `count` pixels of a row from `x` on, with zeros outside. Images count samples and bins. */
void operand_row(const Operand *operand, size_t image, int x, int y, int count, float *to);

#endif
