#include "select.h"

#include "base/numbers.h"
#include "base/vector.h"

enum {
    WORD = 64
};

/* A number of [0, 1). It mixes 32 bits, where loom_uniform() mixes 64, so as to fill a vector. */
INLINE float draw(Draws draws, uint32_t index)
{
    uint32_t bits = (draws.first + index) * 0x9E3779B9U + (uint32_t)draws.key;
    bits = (bits ^ bits >> 16) * 0x21F0AAADU + (uint32_t)(draws.key >> 32);
    bits = (bits ^ bits >> 15) * 0x735A2D97U;
    return (float)(int32_t)((bits ^ bits >> 15) >> 8) * 0x1p-24F;
}

/* Bit i is set where marks[i] is, for the first `count` marks or 64. */
INLINE uint64_t mark_bits(const uint8_t *marks, size_t count)
{
    uint64_t bits = 0;
#if defined(__AVX512F__)
    __m512i bytes = _mm512_loadu_si512(marks);
    bits = _mm512_test_epi8_mask(bytes, bytes);
#elif defined(__x86_64__)
    UNROLLED
    for (int i = 0; i < WORD; i += 16) {
        __m128i clear = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(marks + i)), (__m128i){0});
        bits |= (uint64_t)(uint16_t)~_mm_movemask_epi8(clear) << i;
    }
#else
    for (size_t i = 0; i < MIN(count, WORD); i++)
        bits |= (uint64_t)(marks[i] != 0) << i;
#endif
    return count >= WORD ? bits : bits & ((UINT64_C(1) << count) - 1);
}

static size_t count_marks(const uint8_t *marks, size_t count)
{
    size_t marked = 0;
    for (size_t i = 0; i < count; i += WORD)
        marked += (size_t)__builtin_popcountll(mark_bits(marks + i, count - i));
    return marked;
}

static size_t decide(const float *restrict scores, size_t count, Threshold threshold, Draws draws,
                     uint8_t *restrict marks)
{
    for (size_t i = 0; i < count; i++) {
        bool lucky = draw(draws, (uint32_t)i) < threshold.slope * scores[i] + threshold.chance;
        marks[i] = (scores[i] >= threshold.high) | ((scores[i] >= threshold.low) & lucky);
    }
    return count_marks(marks, count);
}

static size_t thin(uint8_t *marks, size_t count, float chance, Draws draws)
{
    for (size_t i = 0; i < count; i++)
        marks[i] = (marks[i] != 0) & (draw(draws, (uint32_t)i) < chance);
    return count_marks(marks, count);
}

INLINE void copy_event(LoomEvents from, size_t i, LoomEvents to, size_t j)
{
    to.t[j] = from.t[i];
    to.x[j] = from.x[i];
    to.y[j] = from.y[i];
    to.p[j] = from.p[i];
}

#ifdef __AVX512F__
INLINE void pack_times(const int64_t *from, __mmask8 chosen, int64_t *to)
{
    __m512i times = _mm512_maskz_compress_epi64(chosen, _mm512_loadu_si512(from));
    _mm512_mask_storeu_epi64(to, (__mmask8)((1U << __builtin_popcount(chosen)) - 1), times);
}

INLINE __m512i pack_halves(const uint16_t *from, __mmask16 chosen)
{
    __m512i widened = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)from));
    return _mm512_maskz_compress_epi32(chosen, widened);
}

/* Copies those of 16 events whose bit is set. */
INLINE void pack_group(LoomEvents from, size_t i, __mmask16 chosen, LoomEvents to, size_t j)
{
    __mmask16 filled = (__mmask16)((1U << __builtin_popcount(chosen)) - 1);
    pack_times(from.t + i, (__mmask8)chosen, to.t + j);
    pack_times(from.t + i + 8, (__mmask8)(chosen >> 8),
               to.t + j + __builtin_popcount(chosen & 0xFF));
    __m512i p = _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)(from.p + i)));
    p = _mm512_maskz_compress_epi32(chosen, p);
    _mm256_mask_storeu_epi16(to.x + j, filled,
                             _mm512_cvtepi32_epi16(pack_halves(from.x + i, chosen)));
    _mm256_mask_storeu_epi16(to.y + j, filled,
                             _mm512_cvtepi32_epi16(pack_halves(from.y + i, chosen)));
    _mm_mask_storeu_epi8(to.p + j, filled, _mm512_cvtepi32_epi8(p));
}
#elif defined(__AVX2__)
/* Copies those of four times whose bit is set. All four places are written. */
INLINE void pack_times(const int64_t *from, unsigned chosen, int64_t *to)
{
    /* Each byte is a time's two halves, as two digits. */
    static const uint32_t orders[16] = {0,      0x10,     0x32,     0x3210,    0x54,   0x5410,
                                        0x5432, 0x543210, 0x76,     0x7610,    0x7632, 0x763210,
                                        0x7654, 0x765410, 0x765432, 0x76543210};
    __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)orders[chosen]),
                                      _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    __m256i times = _mm256_loadu_si256((const __m256i *)from);
    _mm256_storeu_si256((__m256i *)to, _mm256_permutevar8x32_epi32(times, order));
}

/* For each choice among eight, the numbers of the chosen ones, a byte each. */
#define PUT(m, bit)                                                                                \
    ((m) >> (bit)&1 ? (uint64_t)(bit) << 8 * __builtin_popcount((m) & ((1 << (bit)) - 1)) : 0)
#define ORDER(m) (PUT(m, 1) | PUT(m, 2) | PUT(m, 3) | PUT(m, 4) | PUT(m, 5) | PUT(m, 6) | PUT(m, 7))
#define ORDERS_4(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define ORDERS_16(m) ORDERS_4(m), ORDERS_4((m) + 4), ORDERS_4((m) + 8), ORDERS_4((m) + 12)
#define ORDERS_64(m) ORDERS_16(m), ORDERS_16((m) + 16), ORDERS_16((m) + 32), ORDERS_16((m) + 48)
static const uint64_t byte_orders[256] = {ORDERS_64(0), ORDERS_64(64), ORDERS_64(128),
                                          ORDERS_64(192)};

/* Copies those of eight events whose bit is set. All eight places are written. */
INLINE void pack_group(LoomEvents from, size_t i, unsigned chosen, LoomEvents to, size_t j)
{
    pack_times(from.t + i, chosen & 15, to.t + j);
    pack_times(from.t + i + 4, chosen >> 4, to.t + j + __builtin_popcount(chosen & 15));
    __m128i bytes = _mm_loadl_epi64((const __m128i *)&byte_orders[chosen]);
    __m128i twice = _mm_add_epi8(bytes, bytes);
    __m128i halves = _mm_unpacklo_epi8(twice, _mm_add_epi8(twice, _mm_set1_epi8(1)));
    _mm_storeu_si128((__m128i *)(to.x + j),
                     _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)(from.x + i)), halves));
    _mm_storeu_si128((__m128i *)(to.y + j),
                     _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)(from.y + i)), halves));
    _mm_storel_epi64((__m128i *)(to.p + j),
                     _mm_shuffle_epi8(_mm_loadl_epi64((const __m128i *)(from.p + i)), bytes));
}
#endif

/* Copies those of 64 events whose bit is set. */
INLINE void pack_word(LoomEvents from, size_t i, uint64_t bits, LoomEvents to, size_t j)
{
    if (bits == UINT64_MAX) {
        memcpy(to.t + j, from.t + i, WORD * sizeof *to.t);
        memcpy(to.x + j, from.x + i, WORD * sizeof *to.x);
        memcpy(to.y + j, from.y + i, WORD * sizeof *to.y);
        memcpy(to.p + j, from.p + i, WORD * sizeof *to.p);
        return;
    }
#ifdef __AVX512F__
    if (bits && from.count - i >= WORD) {
        UNROLLED
        for (size_t group = 0; group < WORD; group += 16) {
            __mmask16 chosen = (__mmask16)(bits >> group);
            pack_group(from, i + group, chosen, to, j);
            j += (size_t)__builtin_popcount(chosen);
        }
        return;
    }
#elif defined(__AVX2__)
    if (__builtin_popcountll(bits) > WORD / 4 && from.count - i >= WORD && to.count - j >= WORD) {
        UNROLLED
        for (size_t group = 0; group < WORD; group += 8) {
            unsigned chosen = (uint8_t)(bits >> group);
            pack_group(from, i + group, chosen, to, j);
            j += (size_t)__builtin_popcount(chosen);
        }
        return;
    }
#endif
    for (; bits; bits &= bits - 1)
        copy_event(from, i + (size_t)__builtin_ctzll(bits), to, j++);
}

static size_t compact(const LoomEvents *events, const uint8_t *marks, const LoomEvents *room)
{
    const LoomEvents from = *events, to = *room;
    size_t done = 0;
    for (size_t i = 0; i < from.count; i += WORD) {
        uint64_t bits = mark_bits(marks + i, from.count - i);
        pack_word(from, i, bits, to, done);
        done += (size_t)__builtin_popcountll(bits);
    }
    return done;
}

const SelectKernels KERNELS(select) = {count_marks, decide, thin, compact};
