/*
 * Weights as the kernels read them: a matrix with a row for each tap and channel, cut into panels
 * of 64 columns that lie one after the other. The last is padded with zeros to a multiple of 16.
 */
#ifndef NN_PANELS_H
#define NN_PANELS_H

#include "base/numbers.h"
#include "nn/geometry.h"

enum {
    PANEL = 64,
    PANEL_UNIT = 16
};

static inline int panel_columns(int columns, size_t panel)
{
    return MIN(columns - (int)panel * PANEL, PANEL);
}

static inline size_t panel_width(int columns, size_t panel)
{
    return (size_t)ROUND_UP(panel_columns(columns, panel), PANEL_UNIT);
}

static inline size_t panel_count(int columns)
{
    return (size_t)DIVIDE_UP(columns, PANEL);
}

static inline size_t panels_floats(size_t rows, int columns)
{
    return rows * ROUND_UP(columns, PANEL_UNIT);
}

/* Some of a filter's taps along one axis. */
typedef struct {
    int count, first, step;
} Taps;

/* Rows are [down][across][input] and columns outputs; if `turned`, the two kinds change places. */
typedef struct {
    Taps across, down;
    bool turned;
} Packing;

static inline Packing packing_forward(const Geometry *geometry)
{
    return (Packing){{geometry->size, 0, 1}, {geometry->size, 0, 1}, false};
}

/* From PyTorch's layout. */
void panels_pack(const Geometry *geometry, Packing packing, const float *weights, float *panels);

/* Adds `parts` sets of forward panels to the first, and that to weights in PyTorch's layout. */
void panels_add_gradient(const Geometry *geometry, size_t parts, float *panels, float *weights);

#endif
