/*
 * Vectors of bfloat16 values: the upper half of a float. Two lie in the place
 * of one float. They are used only where isa_has_bfloat16(); the plain forms say what each does.
 */
#ifndef NN_KERNELS_BFLOAT_H
#define NN_KERNELS_BFLOAT_H

#include "base/vector.h"

/* For a condition, so that other instruction sets compile no code for it. */
#define HAS_BFLOAT16 (LANES == 16)

typedef uint16_t Bfloats __attribute__((vector_size(2 * LANES)));

/* Rounded to the nearest, and on a tie to the even. */
INLINE Bfloats to_bfloat16(Floats values)
{
#if defined(__AVX512F__)
    Bfloats result;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(result) : "v"(values));
    return result;
#else
    Words bits = (Words)values;
    return __builtin_convertvector((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, Bfloats);
#endif
}

INLINE Words as_words(Bfloats values)
{
#if defined(__AVX512F__)
    return (Words)_mm512_cvtepu16_epi32((__m256i)values);
#else
    return __builtin_convertvector(values, Words);
#endif
}

/* `at` counts bfloat16 values, here and below. */
INLINE Floats load_bfloat16(const float *from, size_t at)
{
    Bfloats values;
    memcpy(&values, (const uint16_t *)from + at, sizeof values);
    return (Floats)(as_words(values) << 16);
}

INLINE void store_bfloat16(float *to, size_t at, Floats values)
{
    Bfloats result = to_bfloat16(values);
    memcpy((uint16_t *)to + at, &result, sizeof result);
}

/* The bfloat16 values of one vector, and then of the other. */
INLINE Floats joined(Floats first, Floats second)
{
    Floats both;
#if defined(__AVX512F__)
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(first), "v"(second));
#else
    memcpy(&both, (Bfloats[]){to_bfloat16(first), to_bfloat16(second)}, sizeof both);
#endif
    return both;
}

/* Each lane holds the bfloat16 values of that lane of both. */
INLINE Floats paired(Floats first, Floats second)
{
#if defined(__AVX512F__)
    __m512i both = (__m512i)joined(first, second);
    return (Floats)_mm512_permutexvar_epi16((__m512i)(lane_numbers() * 0x10001 + 0x100000), both);
#else
    return (Floats)(as_words(to_bfloat16(first)) | as_words(to_bfloat16(second)) << 16);
#endif
}

/* Adds to each lane the two products of its pairs. */
INLINE Floats add_lane_products(Floats sum, Words factors, Floats pairs)
{
#if defined(__AVX512F__)
    __asm__("vdpbf16ps %1, %2, %0" : "+v"(sum) : "v"(factors), "v"(pairs));
    return sum;
#else
    return sum + (Floats)(factors << 16) * (Floats)((Words)pairs << 16) +
           (Floats)(factors & 0xFFFF0000) * (Floats)((Words)pairs & 0xFFFF0000);
#endif
}

/* Likewise, with the pair at `factor` for every lane. */
INLINE Floats add_pair_products(Floats sum, const float *factor, Floats pairs)
{
    uint32_t bits;
    memcpy(&bits, factor, sizeof bits);
    return add_lane_products(sum, bits + (Words){0}, pairs);
}

#endif
