/* Fetching words, and moving them between lanes as only AVX2 and AVX-512 can. */
#ifndef FORMATS_KERNELS_LANES_H
#define FORMATS_KERNELS_LANES_H

#include "base/vector.h"

/* Words come straight from main memory, whose own prefetching stops at the end of each page. */
INLINE void fetch_ahead(const uint8_t *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 64)
        __builtin_prefetch(from + at + 16384, 0, 2);
}

#if LANES >= 8

/* A bit for each lane. */
typedef unsigned LaneBits;

#define ALL_LANES ((1U << LANES) - 1)

#if LANES == 16

INLINE LaneBits lanes_equal(Words values, uint32_t wanted)
{
    return _mm512_cmpeq_epi32_mask((__m512i)values, _mm512_set1_epi32((int)wanted));
}

INLINE Words pick_lanes(Words values, Words lanes)
{
    return (Words)_mm512_permutexvar_epi32((__m512i)lanes, (__m512i)values);
}

/* Moves the chosen lanes to the front. */
INLINE Words compress_lanes(Words values, LaneBits chosen)
{
    return (Words)_mm512_mask_compress_epi32((__m512i)values, (__mmask16)chosen, (__m512i)values);
}

INLINE Words load_half_words(const void *from)
{
    return (Words)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

INLINE void store_half_words(uint16_t *to, Words values)
{
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)values));
}

INLINE void store_bytes(uint8_t *to, Words values)
{
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)values));
}

/* Stores base + offsets. */
INLINE void store_times(int64_t *to, int64_t base, Words offsets)
{
    __m512i low = _mm512_cvtepi32_epi64(_mm512_castsi512_si256((__m512i)offsets));
    __m512i high = _mm512_cvtepi32_epi64(_mm512_extracti64x4_epi64((__m512i)offsets, 1));
    _mm512_storeu_si512(to, low + base);
    _mm512_storeu_si512(to + 8, high + base);
}

/* Sixteen bytes from each of a few places. */
INLINE __m512i load_spaced(const uint8_t *from, size_t stride)
{
    __m512i all = _mm512_castsi128_si512(_mm_loadu_si128((const void *)from));
    all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(from + stride)), 1);
    all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(from + 2 * stride)), 2);
    return _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(from + 3 * stride)), 3);
}

/* Stores the first eight bytes of LANES / 2 records, and gives the next eight of each. */
INLINE Words split_halves(const uint8_t *records, size_t stride, int64_t *firsts)
{
    __m512i even = load_spaced(records, 2 * stride),
            odd = load_spaced(records + stride, 2 * stride);
    _mm512_storeu_si512(firsts, _mm512_unpacklo_epi64(even, odd));
    return (Words)_mm512_unpackhi_epi64(even, odd);
}

/* Lanes 0, 2, 4 and so on of one vector and then of another; or with `odd`, 1, 3, 5. */
INLINE Words alternate_lanes(Words first, Words second, int odd)
{
    __m512i lanes = (__m512i)(2 * lane_numbers() + odd);
    return (Words)_mm512_permutex2var_epi32((__m512i)first, lanes, (__m512i)second);
}

#else

INLINE LaneBits lanes_equal(Words values, uint32_t wanted)
{
    return (LaneBits)_mm256_movemask_ps((__m256)(values == wanted));
}

INLINE Words pick_lanes(Words values, Words lanes)
{
    return (Words)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)lanes);
}

INLINE Words compress_lanes(Words values, LaneBits chosen)
{
    uint64_t lanes = _pext_u64(0x0706050403020100, _pdep_u64(chosen, 0x0101010101010101) * 0xFF);
    return pick_lanes(values, (Words)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)lanes)));
}

INLINE Words load_half_words(const void *from)
{
    return (Words)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

INLINE __m128i narrowed(Words values)
{
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)values),
                            _mm256_extracti128_si256((__m256i)values, 1));
}

INLINE void store_half_words(uint16_t *to, Words values)
{
    _mm_storeu_si128((void *)to, narrowed(values));
}

INLINE void store_bytes(uint8_t *to, Words values)
{
    _mm_storel_epi64((void *)to, _mm_packus_epi16(narrowed(values), narrowed(values)));
}

INLINE void store_times(int64_t *to, int64_t base, Words offsets)
{
    __m256i low = _mm256_cvtepi32_epi64(_mm256_castsi256_si128((__m256i)offsets));
    __m256i high = _mm256_cvtepi32_epi64(_mm256_extracti128_si256((__m256i)offsets, 1));
    _mm256_storeu_si256((void *)to, low + base);
    _mm256_storeu_si256((void *)(to + 4), high + base);
}

INLINE Words split_halves(const uint8_t *records, size_t stride, int64_t *firsts)
{
    __m256i even = _mm256_loadu2_m128i((const void *)(records + 2 * stride), (const void *)records);
    __m256i odd =
        _mm256_loadu2_m128i((const void *)(records + 3 * stride), (const void *)(records + stride));
    _mm256_storeu_si256((void *)firsts, _mm256_unpacklo_epi64(even, odd));
    return (Words)_mm256_unpackhi_epi64(even, odd);
}

INLINE Words alternate_lanes(Words first, Words second, int odd)
{
    __m256 mixed = odd ? _mm256_shuffle_ps((__m256)first, (__m256)second, 0xDD)
                       : _mm256_shuffle_ps((__m256)first, (__m256)second, 0x88);
    return (Words)_mm256_permute4x64_epi64((__m256i)mixed, 0xD8);
}

#endif

INLINE Words load_words(const void *from)
{
    Words words;
    memcpy(&words, from, sizeof words);
    return words;
}

INLINE void store_words(void *to, Words words)
{
    memcpy(to, &words, sizeof words);
}

/* The number of each lane's highest set bit, below 24: the exponent of the same value as a float.
 */
INLINE Words highest_bits(Words values)
{
    return ((Words) __builtin_convertvector((Ints)values, Floats) >> 23) - 127;
}

INLINE Words spread_lane(Words values, unsigned lane)
{
    return pick_lanes(values, (Words){0} + lane);
}

/* For each lane, the value of the nearest marked lane at or before it, or else `earlier`. */
INLINE Words latest_lanes(Words values, LaneBits marked, Words earlier)
{
    Words seen = ((((Words){0} + 2) << (Words)lane_numbers()) - 1) & marked;
    return (Words)choose(seen == 0, (Floats)earlier,
                         (Floats)pick_lanes(values, highest_bits(seen)));
}

/* For each lane, the sum of the lanes up to and including it. */
INLINE Words running_sums(Words values)
{
    UNROLLED
    for (int step = 1; step < LANES; step *= 2)
        values +=
            pick_lanes(values, (Words)(lane_numbers() - step)) & (Words)(lane_numbers() >= step);
    return values;
}

#endif

#endif
