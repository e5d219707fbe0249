/*
 * The bridge's spatial and temporal attention (SAT) treats each channel of each sample as an image
 * of its own, a plane, whose channels are the time bins. A plane passes through four stages while
 * it stays in the cache. This is what they share.
 */
#ifndef NN_KERNELS_BRIDGE_PLANE_H
#define NN_KERNELS_BRIDGE_PLANE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"

enum {
    SAT_SIDE = 5, /* of the deformable kernel, and of the one that finds its offsets */
    SAT_REACH = SAT_SIDE / 2,
    SAT_TAPS = SAT_SIDE * SAT_SIDE,
    SAT_OFFSETS = 2 * SAT_TAPS, /* y, then x, for each tap */
    SAT_MAX_BINS = SAT_OFFSETS,
    SAT_TEN = 10,      /* bins are worked on in tens; those that fill the last ten stay zero */
    SAT_BLOCK = 16,    /* floats in the widest vector */
    SAT_TILE_ROWS = 4, /* a tile is this many pixels, one above the other */
};

/* The pixels of a plane, in some order and with gaps. */
typedef struct {
    int count;      /* a multiple of 2 * SAT_BLOCK */
    int32_t *pixel; /* y * width + x, or -1 in a gap */
    float *filled;  /* 1, or 0 in a gap */
} SatOrder;

/*
 * Pixels come in two orders. In a padded image, pixel (y, x) is at origin + y * pitch + x, with
 * zeros for at least SAT_REACH around. Slots go tile by tile instead: SAT_BLOCK tiles' first rows,
 * their second rows and so on, then the next SAT_BLOCK tiles.
 */
typedef struct {
    int width, height, bins, tens;
    int pitch, origin, area;
    SatOrder padded; /* from `origin` on */
    int bands;       /* rows of tiles */
    int tiles;       /* a multiple of SAT_BLOCK */
    SatOrder slots;
    float *slot_y, *slot_x; /* 0 in a gap */
} SatGrid;

static inline int sat_slot(int tile, int row)
{
    return (tile / SAT_BLOCK * SAT_TILE_ROWS + row) * SAT_BLOCK + tile % SAT_BLOCK;
}

/* Where a slot's first offset is; each next one lies SAT_BLOCK further on. */
static inline size_t sat_offsets_at(int slot)
{
    return (size_t)(slot / SAT_BLOCK) * SAT_BLOCK * SAT_OFFSETS + (size_t)(slot % SAT_BLOCK);
}

typedef enum {
    SAT_READOUT,
    SAT_OFFSET,
    SAT_DEFORM,
    SAT_QUERY,
    SAT_KEY,
    SAT_VALUE,
    SAT_MERGE,
    SAT_CONVOLUTIONS
} SatConvolution;

/* Parameters or their gradients, in PyTorch's layouts. Those that a variant lacks are NULL. */
typedef struct {
    float *weight[SAT_CONVOLUTIONS], *bias[SAT_CONVOLUTIONS];
} SatParameters;

/* What each stage leaves for the next, or the gradients of those. */
typedef struct {
    float *readout;  /* [tens * SAT_TEN][area] */
    float *offsets;  /* see sat_offsets_at() */
    float *deformed; /* [tens * SAT_TEN][slots.count] */
    float *merged;   /* [slots.count] */
} SatImages;

typedef struct {
    const SatGrid *grid;
    const uint16_t *spikes; /* [bins][area], of which this plane has one bit */
    int bit;
    SatImages values;
    void *work; /* a stage's own, until it returns */

    /* Only for the backward pass. */
    SatImages gradients;   /* those of the offsets take the offsets' place */
    float *spike_gradient; /* [tens * SAT_TEN][padded.count], or NULL */
    SatParameters sums;    /* of the parameters' gradients, to be added to */
} SatPlane;

typedef struct {
    size_t weights, forward_work, backward_work;
} SatStageBytes;

typedef struct {
    SatStageBytes (*bytes)(const SatGrid *grid);
    /* Rearranges parameters into `weights`, which are zeroed or as the last call left them. */
    void (*prepare)(const SatGrid *grid, const SatParameters *parameters, void *weights);
    void (*forward)(const void *weights, const SatPlane *plane);
    /* Needs the values that its forward pass read and wrote, but `merged`. */
    void (*backward)(const void *weights, const SatPlane *plane);
} SatStage;

DECLARE_KERNELS(SatStage, sat_readout); /* spikes to `readout` */
DECLARE_KERNELS(SatStage, sat_offsets); /* `readout` to `offsets` */
DECLARE_KERNELS(SatStage, sat_deform);  /* both to `deformed` */
DECLARE_KERNELS(SatStage,
                sat_deform_bfloat16);     /* likewise, only forward and if isa_has_bfloat16() */
DECLARE_KERNELS(SatStage, sat_attention); /* `deformed` to `merged` */

#endif
