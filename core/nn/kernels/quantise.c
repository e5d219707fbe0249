#include "nn/kernels/quantise.h"

#include <math.h>

#include "base/numbers.h"
#include "nn/kernels/activation.h"

enum {
    STEPS = 254, /* one fewer than there are, since both the zero and a value are rounded */
    STREAMS = 4,
};

typedef uint8_t Bytes __attribute__((vector_size(LANES)));

static Quantiser fit(size_t count, const float *x)
{
    Floats lows[STREAMS] = {0}, highs[STREAMS] = {0}, sums[STREAMS] = {0};
    size_t at = 0;
    for (; at + (size_t)STREAMS * LANES <= count; at += (size_t)STREAMS * LANES) {
        UNROLLED
        for (size_t i = 0; i < STREAMS; i++) {
            lows[i] = smaller(lows[i], load(x + at + i * LANES));
            highs[i] = larger(highs[i], load(x + at + i * LANES));
            sums[i] += load(x + at + i * LANES);
        }
    }
    Floats low = smaller(smaller(lows[0], lows[1]), smaller(lows[2], lows[3]));
    Floats high = larger(larger(highs[0], highs[1]), larger(highs[2], highs[3]));
    for (; at < count; at += LANES) {
        low = smaller(low, load_some(x + at, (int)(count - at)));
        high = larger(high, load_some(x + at, (int)(count - at)));
        sums[0] += load_some(x + at, (int)(count - at));
    }
    if (!isfinite(lane_sum(sums[0] + sums[1] + sums[2] + sums[3])))
        return (Quantiser){.factor = NAN};
    float least = 0, most = 0;
    for (int lane = 0; lane < LANES; lane++) {
        least = MIN(least, low[lane]);
        most = MAX(most, high[lane]);
    }
    float factor = STEPS / MAX(most - least, 1e-20F);
    return (Quantiser){factor, factor > 0 ? (int)lrintf(-least * factor) : 0};
}

/* To the nearest, and on a tie to the even. */
INLINE Ints rounded(Floats x)
{
#if defined(__AVX512F__)
    return (Ints)_mm512_cvtps_epi32(x);
#elif defined(__AVX2__)
    return (Ints)_mm256_cvtps_epi32(x);
#elif defined(__x86_64__)
    return (Ints)_mm_cvtps_epi32(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = rintf(x[lane]);
    return __builtin_convertvector(x, Ints);
#endif
}

/* The levels are all from 0 to 255. */
INLINE Bytes narrowed(Ints levels)
{
#if LANES == 8
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)levels),
                                     _mm256_extracti128_si256((__m256i)levels, 1));
    return (Bytes)_mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts));
#else
    return __builtin_convertvector(levels, Bytes);
#endif
}

static void quantise(Quantiser quantiser, size_t count, const float *x, uint8_t *bytes)
{
    for (size_t at = 0; at < count; at += LANES) {
        Words levels = (Words)rounded(load(x + at) * quantiser.factor) + (uint32_t)quantiser.zero;
        Bytes narrow = narrowed((Ints)levels);
        memcpy(bytes + at, &narrow, sizeof narrow);
    }
}

static void fold(Quantiser quantiser, int outputs, WeightTerms weights, Epilogue *epilogue,
                 float *room)
{
    float *shifts = room + ROUND_UP((size_t)outputs, LANES);
    for (int at = 0; at < outputs; at += LANES) {
        Floats given = load_or(epilogue->scale, at, outputs - at, 1);
        Floats scale = given * load(weights.units + at) / quantiser.factor;
        store(room + at, scale);
        store(shifts + at, load_or(epilogue->shift, at, outputs - at, 0) +
                               given * load(weights.biases + at) -
                               scale * load(weights.levels + at) * (float)quantiser.zero);
    }
    epilogue->scale = room;
    epilogue->shift = shifts;
}

const QuantiseKernels KERNELS(quantise) = {fit, quantise, fold};
