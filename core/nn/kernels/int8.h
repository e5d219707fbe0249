/* Vectors in which four bytes lie in the place of each float. */
#ifndef NN_KERNELS_INT8_H
#define NN_KERNELS_INT8_H

#include "base/vector.h"

#if !defined(__AVX2__)
/* Each lane's two products of 16-bit integers, added. */
INLINE Ints pair_products(Ints a, Ints b)
{
#if defined(__x86_64__)
    return (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return ((Ints)((Words)a << 16) >> 16) * ((Ints)((Words)b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}
#endif

/*
 * Adds to each lane, exactly, the products of its four signed bytes with the four unsigned ones at
 * `factor`. The sums are integers, in the bits of floats. With AVX-512 it needs isa_has_vnni().
 * AVX2 adds each pair of products in 16 bits, so a pair of signed bytes must sum to within ±128.
 */
INLINE Floats add_quad_products(Floats sums, const float *factor, Floats quads)
{
    uint32_t bits;
    memcpy(&bits, factor, sizeof bits);
    Words factors = bits + (Words){0};
#if defined(__AVX512F__)
    __asm__("vpdpbusd %1, %2, %0" : "+v"(sums) : "v"(quads), "v"(factors));
    return sums;
#elif defined(__AVX2__)
    static const int16_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    Ints products; /* as intrinsics, they would take more registers than a tile leaves */
    __asm__("vpmaddubsw %2, %3, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(quads), "x"(factors), "m"(ones));
    return sums;
#else
    typedef int16_t Shorts __attribute__((vector_size(sizeof(Floats))));
    Ints even = (Ints)((Shorts)((Words)quads << 8) >> 8), odd = (Ints)((Shorts)quads >> 8);
    return (Floats)((Ints)sums + pair_products(even, (Ints)(factors & 0x00FF00FF)) +
                    pair_products(odd, (Ints)(factors >> 8 & 0x00FF00FF)));
#endif
}

#endif
