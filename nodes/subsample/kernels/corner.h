/*
 * The Harris response of a threshold-ordinal surface at each event.
 *
 * A cell holds how many more neighbouring events it will outlast, from depth + 1 down to 0, so that
 * an update is one saturating subtraction. The surface is kept in upright strips of 8 columns, so
 * that a window is a few whole vectors.
 */
#ifndef SUBSAMPLE_KERNELS_CORNER_H
#define SUBSAMPLE_KERNELS_CORNER_H

#include <evloom/kernels.h>
#include <evloom/node.h>

enum {
    CORNER_MAX_SIZE = 31,
    CORNER_STRIP = 8,
    CORNER_BLOCK = 64, /* the cells of 8 rows of a strip */
};

/* What an event does to a block: subtracts `lower`, then raises to at least `raise`. */
typedef struct {
    uint8_t lower[CORNER_BLOCK], raise[CORNER_BLOCK];
} CornerStamp;

typedef struct {
    int size, depth;
    float k;
    uint8_t *cells; /* [strip][row][CORNER_STRIP], with a border of zeros */
    ptrdiff_t strip_cells;
    CornerStamp *stamps; /* [x % CORNER_STRIP][strip][block] */
} CornerSurface;

/* How many strips, and how many blocks of each, a window can touch. */
static inline int corner_strips(int size)
{
    return (size + 2 * CORNER_STRIP - 2) / CORNER_STRIP;
}

static inline int corner_blocks(int size)
{
    return (size * CORNER_STRIP + CORNER_BLOCK - 1) / CORNER_BLOCK;
}

typedef struct {
    void (*score)(const CornerSurface *surface, const LoomEvents *events, float *scores);
} CornerKernels;

DECLARE_KERNELS(CornerKernels, corner);

#endif
