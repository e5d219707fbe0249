/* Vectors in which four bytes lie in the place of each float. */
#ifndef NN_KERNELS_INT8_H
#define NN_KERNELS_INT8_H

#include "base/vector.h"

#if !defined(__AVX512F__)
/* Each lane's two products of 16-bit integers, added. */
INLINE Ints pair_products(Ints a, Ints b)
{
#if defined(__AVX2__)
    return (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
    return (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return ((Ints)((Words)a << 16) >> 16) * ((Ints)((Words)b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}
#endif

/*
 * Adds to each lane, exactly, the products of its four signed bytes with the four unsigned ones at
 * `factor`. The sums are integers, in the bits of floats. With AVX-512 it needs isa_has_vnni().
 */
INLINE Floats add_quad_products(Floats sums, const float *factor, Floats quads)
{
    uint32_t bits;
    memcpy(&bits, factor, sizeof bits);
    Words factors = bits + (Words){0};
#if defined(__AVX512F__)
    __asm__("vpdpbusd %1, %2, %0" : "+v"(sums) : "v"(quads), "v"(factors));
    return sums;
#else
    typedef int16_t Shorts __attribute__((vector_size(sizeof(Floats))));
    Ints even = (Ints)((Shorts)((Words)quads << 8) >> 8), odd = (Ints)((Shorts)quads >> 8);
    return (Floats)((Ints)sums + pair_products(even, (Ints)(factors & 0x00FF00FF)) +
                    pair_products(odd, (Ints)(factors >> 8 & 0x00FF00FF)));
#endif
}

#endif
