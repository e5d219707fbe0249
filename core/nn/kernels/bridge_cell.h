/*
 * A cell is the square between four pixels. For each of ten bins it holds a quad: the coefficients
 * of 1, x, y and xy that interpolate there. Its 40 floats waste no lane at any width of vector.
 */
#ifndef NN_KERNELS_BRIDGE_CELL_H
#define NN_KERNELS_BRIDGE_CELL_H

#include "base/vector.h"
#include "nn/kernels/bridge_plane.h"

enum {
    QUAD = 4,
    CELL = SAT_TEN * QUAD,
    CELL_VECTORS = CELL / LANES,
};

typedef float Quad __attribute__((vector_size(QUAD * sizeof(float))));

/* Sixteen lanes leave half a vector over. At other widths the compiler drops this unused rest. */
#if LANES == 16
typedef __m256 Rest;
#else
typedef float Rest;
#endif

/* A cell in registers. */
typedef struct {
    Floats whole[CELL_VECTORS];
    Rest rest;
} Cell;

INLINE Cell cell_load(const float *from)
{
    Cell cell = {0};
    UNROLLED
    for (int i = 0; i < CELL_VECTORS; i++)
        cell.whole[i] = load(from + i * LANES);
#if LANES == 16
    cell.rest = _mm256_loadu_ps(from + CELL_VECTORS * LANES);
#endif
    return cell;
}

INLINE void cell_store(float *to, Cell cell)
{
    UNROLLED
    for (int i = 0; i < CELL_VECTORS; i++)
        store(to + i * LANES, cell.whole[i]);
#if LANES == 16
    _mm256_storeu_ps(to + CELL_VECTORS * LANES, cell.rest);
#endif
}

/* The same quad for every bin. */
INLINE Cell cell_repeat(const Quad *quad)
{
    Cell cell = {0};
#if LANES == 16
    Floats repeated = _mm512_broadcast_f32x4(*quad);
    cell.rest = _mm512_castps512_ps256(repeated);
#elif LANES == 8
    Floats repeated = _mm256_broadcast_ps((const __m128 *)quad);
#else
    Floats repeated = *quad;
#endif
    UNROLLED
    for (int i = 0; i < CELL_VECTORS; i++)
        cell.whole[i] = repeated;
    return cell;
}

INLINE Cell cell_product(Cell a, Cell b)
{
    UNROLLED
    for (int i = 0; i < CELL_VECTORS; i++)
        a.whole[i] *= b.whole[i];
    a.rest *= b.rest;
    return a;
}

INLINE Cell cell_add_product(Cell sum, Cell a, Cell b)
{
    UNROLLED
    for (int i = 0; i < CELL_VECTORS; i++)
        sum.whole[i] += a.whole[i] * b.whole[i];
    sum.rest += a.rest * b.rest;
    return sum;
}

/* The sum of the ten quads. */
INLINE Quad cell_total(Cell cell)
{
    Floats sum = cell.whole[0];
    UNROLLED
    for (int i = 1; i < CELL_VECTORS; i++)
        sum += cell.whole[i];
#if LANES == 16
    __m256 pair = _mm512_castps512_ps256(sum) + _mm512_extractf32x8_ps(sum, 1) + cell.rest;
    return _mm256_castps256_ps128(pair) + _mm256_extractf128_ps(pair, 1);
#elif LANES == 8
    return _mm256_castps256_ps128(sum) + _mm256_extractf128_ps(sum, 1);
#else
    return sum;
#endif
}

#endif
