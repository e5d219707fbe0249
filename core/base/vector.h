/* The compiler's vector types at the width of the instruction set, for files in kernels/. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline))

/* Before a short loop of constant length, so that its arrays become registers. */
#ifdef SANITIZED
#define UNROLL_PRAGMA(text) /* with a check on each access, they would take minutes to compile */
#else
#define UNROLL_PRAGMA(text) _Pragma(#text)
#endif
#define UNROLLED_BY(times) UNROLL_PRAGMA(GCC unroll times)
#define UNROLLED UNROLLED_BY(32)

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));

INLINE Floats splat(float value)
{
    return value - (Floats){0};
}

INLINE Floats square_root(Floats values)
{
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = __builtin_sqrtf(values[lane]);
    return values;
}

INLINE Floats load(const float *from)
{
    Floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store(float *to, Floats values)
{
    memcpy(to, &values, sizeof values);
}

/* Asks the nearest cache for a place `ahead` floats on, which need not exist. */
INLINE void prefetch(const float *from, size_t ahead)
{
    __builtin_prefetch(from + ahead);
}

/* 0, 1, 2 and so on. */
INLINE Ints lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Ints lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

/* `condition` is the result of a comparison. */
INLINE Floats choose(Ints condition, Floats if_so, Floats if_not)
{
    return (Floats)((condition & (Ints)if_so) | (~condition & (Ints)if_not));
}

/* The first `count` floats, or a whole vector if there are more; the other lanes are zero. */
INLINE Floats load_some(const float *from, int count)
{
    if (count >= LANES)
        return load(from);
#if defined(__AVX512F__)
    if (__builtin_constant_p(count) && count == LANES / 2)
        return _mm512_zextps256_ps512(_mm256_loadu_ps(from));
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < count));
#else
    Floats values = {0};
    memcpy(&values, from, (size_t)count * sizeof(float));
    return values;
#endif
}

/* Stores the first `count` lanes, or all if there are fewer. */
INLINE void store_some(float *to, Floats values, int count)
{
    if (count >= LANES) {
        store(to, values);
        return;
    }
#if defined(__AVX512F__)
    if (__builtin_constant_p(count) && count == LANES / 2)
        _mm256_storeu_ps(to, _mm512_castps512_ps256(values));
    else
        _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), values);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(to, (__m256i)(lane_numbers() < count), values);
#else
    memcpy(to, &values, (size_t)count * sizeof(float));
#endif
}

INLINE void add_to(float *to, Floats value, int count)
{
    store_some(to, load_some(to, count) + value, count);
}

/* The larger of each pair; `b` where either is not a number. */
INLINE Floats larger(Floats a, Floats b)
{
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    return choose(a > b, a, b);
#endif
}

/* The smaller of each pair; `b` where either is not a number. */
INLINE Floats smaller(Floats a, Floats b)
{
#if defined(__AVX512F__)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#else
    return choose(a < b, a, b);
#endif
}

/* Bit i is set where a[i] >= b[i]. */
INLINE unsigned bits_at_least(Floats a, Floats b)
{
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(__AVX2__)
    return (unsigned)_mm256_movemask_ps((Floats)(a >= b));
#elif defined(__x86_64__)
    return (unsigned)_mm_movemask_ps((Floats)(a >= b));
#else
    Ints bits = (a >= b) & (Ints){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

INLINE float lane_sum(Floats values)
{
#if defined(__AVX512F__)
    return _mm512_reduce_add_ps(values);
#else
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += values[lane];
    return sum;
#endif
}

/* e to the x within 3e-7 of itself. It saturates at |x| = 80, clear of infinities and denormals. */
INLINE Floats exponential(Floats x)
{
    const float rounder = 0x1.8p23F;
    x = smaller(splat(80), larger(splat(-80), x));
    Floats shifted = x * 1.44269504F + rounder;
    Floats twos = shifted - rounder;
    Floats rest = x - twos * 0.693359375F + twos * 2.12194440e-4F;
    Floats series = rest * (1.0F / 720) + 1.0F / 120;
    series = series * rest + 1.0F / 24;
    series = series * rest + 1.0F / 6;
    series = series * rest + 0.5F;
    series = series * rest + 1;
    series = series * rest + 1;
    return series * (Floats)((((Ints)shifted + 127) & 0xFF) << 23);
}

INLINE Floats sigmoid(Floats x)
{
    return 1 / (1 + exponential(-x));
}

#endif
