/*
 * A cell is the square between four pixels. For each of ten bins it holds the coefficients of the
 * four powers 1, x, y and xy that interpolate there, in 40 floats that waste no lane:
 *
 *     straight  a1 ax by bxy   c1 cx dy dxy   ...   for bins a and b, c and d, up to eight
 *     crossed   ay axy b1 bx   cy cxy d1 dx   ...
 *     rest      i1 ix iy ixy   j1 jx jy jxy         for the last two
 *
 * One quad of powers, repeated along a vector, multiplies the first and last rows. With its halves
 * swapped it multiplies the second, whose lanes then belong to the same bins as those of the first.
 */
#ifndef NN_KERNELS_BRIDGE_CELL_H
#define NN_KERNELS_BRIDGE_CELL_H

#include "nn/kernels/bridge_lanes.h"

enum {
    POWER_1,
    POWER_X,
    POWER_Y,
    POWER_XY
};

enum {
    CELL_ROW = 16,
    CELL_REST = 8,
    CELL = 2 * CELL_ROW + CELL_REST,
    TERMS = CELL_ROW + CELL_REST,
    REST_LANES = MIN(LANES, CELL_REST),
};

/* Which of a cell's floats holds a coefficient. */
INLINE int cell_place(int bin, int power)
{
    if (bin >= CELL_ROW / 2)
        return QUAD * bin + power;
    bool crossed = bin % 2 != power / 2;
    return (crossed ? CELL_ROW : 0) + 2 * bin + power % 2;
}

/* The bin that one of the Terms belongs to. */
INLINE int term_bin(int term)
{
    return term < CELL_ROW ? term / 2 : (term + CELL_ROW) / QUAD;
}

typedef float Rest __attribute__((vector_size(sizeof(float) * REST_LANES), may_alias));
typedef float Row __attribute__((vector_size(sizeof(Floats)), aligned(sizeof(Rest)), may_alias));

/* Partial sums of ten bins: a cell whose first two rows have been added. */
typedef struct {
    Row row[CELL_ROW / LANES];
    Rest rest[CELL_REST / REST_LANES];
} Terms;

typedef struct {
    Row straight[CELL_ROW / LANES], crossed[CELL_ROW / LANES];
    Rest rest[CELL_REST / REST_LANES];
} Cell;

_Static_assert(sizeof(Cell) == CELL * sizeof(float), "cells lie close together");

INLINE Floats swap_halves(Floats quads)
{
    return __builtin_shufflevector(quads, quads, IN_QUADS(2, 3, 0, 1));
}

INLINE Rest first_lanes(Floats values)
{
#if LANES == 16
    return _mm512_castps512_ps256(values);
#else
    return values;
#endif
}

/* Any further lanes are zero. */
INLINE Floats widened(Rest rest)
{
#if LANES == 16
    return _mm512_zextps256_ps512(rest);
#else
    return rest;
#endif
}

/* sum + a * b */
INLINE Terms terms_add_product(Terms sum, Terms a, Terms b)
{
    EACH_IN (i, sum.row)
        sum.row[i] += a.row[i] * b.row[i];
    EACH_IN (i, sum.rest)
        sum.rest[i] += a.rest[i] * b.rest[i];
    return sum;
}

INLINE Terms terms_product(Terms a, Terms b)
{
    EACH_IN (i, a.row)
        a.row[i] *= b.row[i];
    EACH_IN (i, a.rest)
        a.rest[i] *= b.rest[i];
    return a;
}

/* `powers` is a repeated quad, here and below. */
INLINE Terms cell_sample(const Cell *cell, Floats powers)
{
    Terms terms;
    EACH_IN (i, terms.row)
        terms.row[i] = cell->straight[i] * powers + cell->crossed[i] * swap_halves(powers);
    EACH_IN (i, terms.rest)
        terms.rest[i] = cell->rest[i] * first_lanes(powers);
    return terms;
}

/* From the gradient of a sample, adds to that of its cell. */
INLINE void cell_add_gradient(Cell *sum, Terms gradient, Floats powers)
{
    EACH_IN (i, gradient.row) {
        sum->straight[i] += gradient.row[i] * powers;
        sum->crossed[i] += gradient.row[i] * swap_halves(powers);
    }
    EACH_IN (i, gradient.rest)
        sum->rest[i] += gradient.rest[i] * first_lanes(powers);
}

/* From the gradient of a sample to that of its powers. */
INLINE Quad cell_power_gradients(const Cell *cell, Terms gradient)
{
    Floats crossed = EMPTY_SUM;
    Rest rest = first_lanes(EMPTY_SUM);
    EACH_IN (i, gradient.row)
        crossed += gradient.row[i] * cell->crossed[i];
    Floats row = swap_halves(crossed);
    EACH_IN (i, gradient.row)
        row += gradient.row[i] * cell->straight[i];
    EACH_IN (i, gradient.rest)
        rest += gradient.rest[i] * cell->rest[i];
    return sum_of_quads(row + widened(rest));
}

#endif
