/* Moving floats between the lanes of vectors. */
#ifndef NN_KERNELS_BRIDGE_LANES_H
#define NN_KERNELS_BRIDGE_LANES_H

#include <stdbool.h>

#include "base/numbers.h"
#include "base/vector.h"

/* An unrolled loop over the indices of an array. */
#define EACH_IN(i, array)                                                                          \
    UNROLLED                                                                                       \
    for (size_t i = 0; (i) < COUNT_OF(array); (i)++)

/* What a sum starts from where it matters: unlike 0, the compiler may leave out adding it. */
#define EMPTY_SUM splat(-0.0F)

/* Lane numbers for a shuffle: four, and again for each further quad of a vector, `step` higher. */
#define QUAD_AT(start, a, b, c, d) (start) + (a), (start) + (b), (start) + (c), (start) + (d)
#if LANES == 16
#define STEPPED(step, ...)                                                                         \
    __VA_ARGS__, QUAD_AT(step, __VA_ARGS__), QUAD_AT(2 * (step), __VA_ARGS__),                     \
        QUAD_AT(3 * (step), __VA_ARGS__)
#elif LANES == 8
#define STEPPED(step, ...) __VA_ARGS__, QUAD_AT(step, __VA_ARGS__)
#else
#define STEPPED(step, ...) __VA_ARGS__
#endif
#define IN_QUADS(...) STEPPED(4, __VA_ARGS__)

enum {
    QUAD = 4,
    QUADS = LANES / QUAD, /* in a vector */
    MOST_TRANSPOSED = 16, /* vectors */
};

typedef float Quad __attribute__((vector_size(QUAD * sizeof(float)), may_alias));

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

/*
 * From [count][LANES] to [LANES][count], for an even count. Dealing floats into two piles moves the
 * lowest bit of each one's lane number to the top of its index.
 */
INLINE void transpose(Floats *vectors, int count)
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        Floats dealt[MOST_TRANSPOSED];
        UNROLLED
        for (int i = 0; i < count / 2; i++) {
            Floats a = vectors[2 * i], b = vectors[2 * i + 1];
            dealt[i] = __builtin_shufflevector(a, b, STEPPED(8, 0, 2, 4, 6));
            dealt[count / 2 + i] = __builtin_shufflevector(a, b, STEPPED(8, 1, 3, 5, 7));
        }
        UNROLLED
        for (int i = 0; i < count; i++)
            vectors[i] = dealt[i];
    }
}

/* Transposes each quad of four vectors by itself, which takes only the cheapest shuffles. */
INLINE void transpose_quads(Floats vectors[QUAD])
{
    UNROLLED
    for (int round = 0; round < 2; round++) {
        Floats a = vectors[0], b = vectors[1], c = vectors[2], d = vectors[3];
        vectors[0] = __builtin_shufflevector(a, c, IN_QUADS(0, LANES, 1, LANES + 1));
        vectors[1] = __builtin_shufflevector(a, c, IN_QUADS(2, LANES + 2, 3, LANES + 3));
        vectors[2] = __builtin_shufflevector(b, d, IN_QUADS(0, LANES, 1, LANES + 1));
        vectors[3] = __builtin_shufflevector(b, d, IN_QUADS(2, LANES + 2, 3, LANES + 3));
    }
}

/* Which quad of those four vectors then holds what a lane of them held. */
INLINE size_t quad_of(size_t lane)
{
    return lane % QUAD * QUADS + lane / QUAD;
}

INLINE Quad sum_of_quads(Floats quads)
{
#if LANES == 16
    __m256 two = _mm512_castps512_ps256(quads) + _mm512_extractf32x8_ps(quads, 1);
    return _mm256_castps256_ps128(two) + _mm256_extractf128_ps(two, 1);
#elif LANES == 8
    return _mm256_castps256_ps128(quads) + _mm256_extractf128_ps(quads, 1);
#else
    return quads;
#endif
}

INLINE Floats add_pairs(Floats a, Floats b)
{
    return __builtin_shufflevector(a, b, IN_QUADS(0, 2, LANES, LANES + 2)) +
           __builtin_shufflevector(a, b, IN_QUADS(1, 3, LANES + 1, LANES + 3));
}

/* The lane_sum() of four vectors, for the price of two. */
INLINE Quad lane_sums(const Floats vectors[QUAD])
{
    return sum_of_quads(
        add_pairs(add_pairs(vectors[0], vectors[1]), add_pairs(vectors[2], vectors[3])));
}

INLINE Floats repeat_quad(const Quad *quad)
{
#if LANES == 16
    return _mm512_broadcast_f32x4(*quad);
#elif LANES == 8
    return _mm256_broadcast_ps((const __m128 *)quad);
#else
    return *quad;
#endif
}

/* These two move the quads of a vector, which lie `stride` quads apart in memory. */
INLINE Floats load_quads(const Quad *from, size_t stride)
{
#if LANES == 16
    Floats quads = _mm512_insertf32x4(_mm512_castps128_ps512(from[0]), from[stride], 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(quads, from[2 * stride], 2), from[3 * stride], 3);
#elif LANES == 8
    return _mm256_set_m128(from[stride], from[0]);
#else
    (void)stride;
    return from[0];
#endif
}

INLINE void store_quads(Quad *to, size_t stride, Floats quads)
{
#define STORE_QUAD(i)                                                                              \
    to[(i)*stride] = __builtin_shufflevector(quads, quads, QUAD_AT(QUAD * (i), 0, 1, 2, 3))
    STORE_QUAD(0);
#if LANES >= 8
    STORE_QUAD(1);
#endif
#if LANES == 16
    STORE_QUAD(2);
    STORE_QUAD(3);
#endif
}

/* Each lane of four vectors becomes a quad in memory, `stride` floats after the last. */
INLINE void scatter_quads(float *to, size_t stride, const Floats vectors[QUAD])
{
    Floats turned[QUAD] = {vectors[0], vectors[1], vectors[2], vectors[3]};
    transpose_quads(turned);
    UNROLLED
    for (int i = 0; i < QUAD; i++)
        store_quads((Quad *)(to + i * stride), stride, turned[i]);
}

/* The inverse of scatter_quads(). */
INLINE void gather_quads(Floats vectors[QUAD], const float *from, size_t stride)
{
    UNROLLED
    for (int i = 0; i < QUAD; i++)
        vectors[i] = load_quads((const Quad *)(from + i * stride), stride);
    transpose_quads(vectors);
}

#endif
