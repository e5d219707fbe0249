/*
 * Transposing small matrices that lie row after row in an array of vectors. A perfect shuffle moves
 * the top bit of each element's row number to the bottom of its index, so a few of them transpose
 * any matrix that has a power of two of rows.
 */
#ifndef NN_KERNELS_BRIDGE_TRANSPOSE_H
#define NN_KERNELS_BRIDGE_TRANSPOSE_H

#include "base/vector.h"

#define TWO_PAIRS(first, across, step)                                                             \
    (first), (first) + (across), (first) + (step), (first) + (step) + (across)
#define FOUR_PAIRS(first, across, step)                                                            \
    TWO_PAIRS(first, across, step), TWO_PAIRS((first) + 2 * (step), across, step)

/* Lane numbers in pairs `across` apart, each pair `step` after the last. */
#if LANES == 16
#define PAIRS(first, across, step)                                                                 \
    FOUR_PAIRS(first, across, step), FOUR_PAIRS((first) + 4 * (step), across, step)
#elif LANES == 8
#define PAIRS FOUR_PAIRS
#else
#define PAIRS TWO_PAIRS
#endif

enum {
    MOST_TRANSPOSED = 16 /* vectors */
};

INLINE Floats even_lanes(Floats first, Floats second)
{
    return __builtin_shufflevector(first, second, PAIRS(0, 2, 4));
}

INLINE Floats odd_lanes(Floats first, Floats second)
{
    return __builtin_shufflevector(first, second, PAIRS(1, 2, 4));
}

/* Transposes an even `count` of vectors that hold `rows` rows, a power of two. */
INLINE void rows_to_columns(Floats *vectors, int count, int rows)
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz((unsigned)rows); round++) {
        Floats shuffled[MOST_TRANSPOSED];
        UNROLLED
        for (int i = 0; i < count / 2; i++) {
            Floats upper = vectors[i], lower = vectors[count / 2 + i];
            shuffled[2 * i] = __builtin_shufflevector(upper, lower, PAIRS(0, LANES, 1));
            shuffled[2 * i + 1] = __builtin_shufflevector(upper, lower, PAIRS(LANES / 2, LANES, 1));
        }
        UNROLLED
        for (int i = 0; i < count; i++)
            vectors[i] = shuffled[i];
    }
}

/* The inverse: transposes vectors that hold `columns` columns, a power of two. */
INLINE void columns_to_rows(Floats *vectors, int count, int columns)
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz((unsigned)columns); round++) {
        Floats dealt[MOST_TRANSPOSED];
        UNROLLED
        for (int i = 0; i < count / 2; i++) {
            dealt[i] = even_lanes(vectors[2 * i], vectors[2 * i + 1]);
            dealt[count / 2 + i] = odd_lanes(vectors[2 * i], vectors[2 * i + 1]);
        }
        UNROLLED
        for (int i = 0; i < count; i++)
            vectors[i] = dealt[i];
    }
}

INLINE void load_vectors(Floats *vectors, int count, const float *from, size_t stride)
{
    UNROLLED
    for (int i = 0; i < count; i++)
        vectors[i] = load(from + i * stride);
}

INLINE void store_vectors(float *to, size_t stride, const Floats *vectors, int count)
{
    UNROLLED
    for (int i = 0; i < count; i++)
        store(to + i * stride, vectors[i]);
}

/* From [count][length] to [length][count], for a `length` of whole vectors. */
INLINE void interleave_images(const float *images, int count, int length, float *by_pixel)
{
    for (int at = 0; at < length; at += LANES) {
        Floats vectors[MOST_TRANSPOSED];
        load_vectors(vectors, count, images + at, length);
        columns_to_rows(vectors, count, LANES);
        store_vectors(by_pixel + (size_t)at * count, LANES, vectors, count);
    }
}

#endif
