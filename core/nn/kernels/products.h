/* The matrix products of convolutions, which read their patches in place. */
#ifndef NN_KERNELS_PRODUCTS_H
#define NN_KERNELS_PRODUCTS_H

#include "nn/kernels/channelwise.h"
#include "nn/kernels/foresight.h"
#include "nn/panels.h"

/* Where rows begin: as `offsets` says, or else `pitch` apart. */
typedef struct {
    size_t pitch;
    const size_t *offsets;
} Spacing;

/* A matrix whose rows are each in `runs` runs of `depth` floats, `run_pitch` apart. */
typedef struct {
    const float *values;
    size_t rows;
    Spacing spacing;
    size_t depth, runs, run_pitch;
} Patches;

static inline Patches plain_patches(const float *values, size_t rows, size_t pitch, size_t depth)
{
    return (Patches){values, rows, {.pitch = pitch}, depth, .runs = 1};
}

/* result = finish(patches times panels). */
typedef struct {
    Patches patches;
    const float *panels;
    int columns;
    float *result;
    Spacing spacing; /* of the result */
    Finish finish;
    Foresight next[2]; /* without any, it fetches what follows each panel */
    bool bfloat16;     /* each float of patches and panels holds two bfloat16, for two steps */
} Weighing;

/* panels (+)= transposed patches times gradient. Their padding is left alone. */
typedef struct {
    Patches patches;
    const float *gradient;
    Spacing spacing; /* of the gradient */
    int columns;
    float *panels;
    bool accumulate;
    Foresight next[2];
    /* Unless NULL, the products are in bfloat16, and this has pair_floats() for each factor. */
    float *pairs;
} Correlation;

/* A line longer than it need be, lest the rows compete for one set of the cache. */
static inline size_t pair_pitch(size_t columns)
{
    return ROUND_UP(columns, PANEL_UNIT) + PANEL_UNIT;
}

/* The floats that a matrix takes once its rows are paired. */
static inline size_t pair_floats(size_t rows, size_t columns)
{
    return DIVIDE_UP(rows, 2) * pair_pitch(columns);
}

/* Row counts are best a multiple of the first. The second suits all but the narrowest products. */
enum {
    PRODUCT_ROWS = 24,
    TILE_ROWS = 6
};

typedef struct {
    /* Both may read 64 bytes past the end of a matrix. */
    void (*weigh)(const Weighing *product);
    void (*correlate)(const Correlation *product);

    /* Each float of the patches holds four unsigned bytes, and of the panels four signed ones. */
    void (*weigh_int8)(const Weighing *product);

    /* Rounds panels to bfloat16; `rows` is even. They shrink to the first half of their place. */
    void (*round_panels)(size_t rows, int columns, float *panels);
} ProductKernels;

DECLARE_KERNELS(ProductKernels, products);

#endif
