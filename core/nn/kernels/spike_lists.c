#include "nn/kernels/spike_lists.h"

#include "base/numbers.h"
#include "base/vector.h"

/* Listing spikes may write this many entries beyond the last. */
enum {
    OVERRUN = 16
};

INLINE int first_input_row(const Band *band)
{
    return band->top * band->geometry->stride - 1;
}

static size_t count(const Band *band, const void *sample, bool counts)
{
    int first = MAX(first_input_row(band), 0);
    int end = MIN(first_input_row(band) + band_input_rows(band), band->geometry->height);
    const uint8_t *bytes =
        (const uint8_t *)sample + first * input_row_bytes(band->geometry, counts);
    size_t length = (end - first) * input_row_bytes(band->geometry, counts);
    size_t total = OVERRUN;
    if (counts) {
        for (size_t at = 0; at < length; at++)
            total += bytes[at];
        return total;
    }
    /* The last word may run past the end, which messages allow; it only adds room. */
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        total += (size_t)__builtin_popcountll(word);
    }
    return total;
}

INLINE uint32_t *list_counts(const uint8_t *cell, int channels, uint32_t entry, uint32_t slice,
                             uint32_t *next)
{
    for (int channel = 0; channel < channels; channel++, entry += slice)
        for (int copy = 0; copy < cell[channel]; copy++)
            *next++ = entry;
    return next;
}

INLINE uint32_t *list_spikes(const uint8_t *cell, int channels, uint32_t entry, uint32_t slice,
                             uint32_t *next)
{
#ifdef __AVX512F__
    Ints entries = lane_numbers() * (int)slice + (int)entry;
    for (int word = 0; word < spike_words(channels); word++, entries += 16 * (int)slice) {
        uint16_t bits = ((const uint16_t *)cell)[word];
        _mm512_storeu_si512(next, _mm512_maskz_compress_epi32(bits, (__m512i)entries));
        next += __builtin_popcount(bits);
    }
#else
    for (int first = 0; first < channels; first += 64, entry += 64 * slice) {
        uint64_t bits;
        memcpy(&bits, cell + first / 8, sizeof bits);
        bits &= UINT64_MAX >> MAX(first + 64 - channels, 0);
        for (; bits; bits &= bits - 1)
            *next++ = entry + (uint32_t)__builtin_ctzll(bits) * slice;
    }
#endif
    return next;
}

INLINE void list_band(const Band *band, const uint8_t *sample, bool counts, int channels)
{
    Geometry shape = *band->geometry;
    uint32_t slice = (uint32_t)band->slice;
    uint32_t *entries = band->entries;
    uint32_t *starts = band->starts;
    uint32_t *next = entries;
    size_t pixel_bytes = shape.bins * input_cell_bytes(&shape, counts);
    for (int row = 0, y = first_input_row(band); row < band_input_rows(band); row++, y++)
        for (int bin = 0; bin < shape.bins; bin++) {
            int width = y >= 0 && y < shape.height ? shape.width : 0;
            size_t at =
                y * input_row_bytes(&shape, counts) + bin * input_cell_bytes(&shape, counts);
            *starts++ = (uint32_t)(next - entries);
            for (int x = 0; x < width; x++, at += pixel_bytes) {
                uint32_t entry = (uint32_t)((x + 1) * channels) * slice;
                *starts++ = (uint32_t)(next - entries);
                next = counts ? list_counts(sample + at, channels, entry, slice, next)
                              : list_spikes(sample + at, channels, entry, slice, next);
            }
            for (int x = width; x < shape.width + 2; x++)
                *starts++ = (uint32_t)(next - entries);
        }
}

static void list(const Band *band, const void *sample, bool counts)
{
    int channels = band->geometry->inputs;
    if (!counts)
        list_band(band, sample, false, channels);
    else if (channels == 2)
        list_band(band, sample, true, 2);
    else
        list_band(band, sample, true, channels);
}

const SpikeListKernels KERNELS(spike_lists) = {count, list};
