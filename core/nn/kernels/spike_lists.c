#include "nn/kernels/spike_lists.h"

#include "base/numbers.h"
#include "base/vector.h"

/* Listing spikes may write this many entries beyond the last. */
enum {
    OVERRUN = 16
};

INLINE uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

INLINE int first_input_row(const Band *band)
{
    return band->top * band->geometry->stride - 1;
}

static size_t count(const Band *band, const void *sample)
{
    size_t row_bytes = input_row_bytes(band->geometry, band->counts);
    int end = MIN(first_input_row(band) + band_input_rows(band), band->geometry->height);
    size_t total = OVERRUN;
    for (int y = MAX(first_input_row(band), 0); y < end; y++) {
        const uint8_t *row = (const uint8_t *)sample + y * row_bytes;
        uint32_t sum = 0;
        if (band->counts)
            for (size_t at = 0; at < row_bytes; at++)
                sum += row[at];
        else /* The last word may run past the end, which messages allow; it only adds room. */
            for (size_t at = 0; at < row_bytes; at += sizeof(uint64_t))
                sum += (uint32_t)__builtin_popcountll(word_at(row + at));
        total += sum;
    }
    return total;
}

INLINE uint32_t *list_counts(uint64_t block, uint32_t entry, uint32_t slice, uint32_t *next)
{
    for (; block; block >>= 8, entry += slice)
        for (unsigned copies = block & 0xFF; copies > 0; copies--)
            *next++ = entry;
    return next;
}

INLINE uint32_t *list_spikes(uint64_t block, uint32_t entry, uint32_t slice, int channels,
                             uint32_t *next)
{
#ifdef __AVX512F__
    Ints entries = lane_numbers() * (int)slice + (int)entry;
    for (; channels > 0; channels -= 16, block >>= 16, entries += 16 * (int)slice) {
        _mm512_storeu_si512(next, _mm512_maskz_compress_epi32((uint16_t)block, (__m512i)entries));
        next += __builtin_popcount((uint16_t)block);
    }
#else
    (void)channels;
    for (; block; block &= block - 1)
        *next++ = entry + (uint32_t)__builtin_ctzll(block) * slice;
#endif
    return next;
}

/* One block of one bin along a row, which is NULL outside the image. */
INLINE uint32_t *list_line(const Band *band, bool counts, const uint8_t *row, int block,
                           uint32_t *starts, uint32_t *next)
{
    Geometry shape = *band->geometry;
    const uint32_t *entries = band->entries;
    int channel_bits = counts ? 8 : 1;
    int first_channel = block * 64 / channel_bits;
    int channels = MIN(shape.inputs - first_channel, 64 / channel_bits);
    uint64_t mask = UINT64_MAX >> (64 - channels * channel_bits);
    uint32_t slice = (uint32_t)band->slice;
    size_t pixel_bytes = shape.bins * input_cell_bytes(&shape, counts);
    int width = row ? shape.width : 0;
    *starts++ = (uint32_t)(next - entries);
    for (int x = 0; x < width; x++, row += pixel_bytes) {
        *starts++ = (uint32_t)(next - entries);
        uint64_t word = word_at(row) & mask;
        if (!word)
            continue;
        uint32_t entry = (uint32_t)((x + 1) * shape.inputs + first_channel) * slice;
        next = counts ? list_counts(word, entry, slice, next)
                      : list_spikes(word, entry, slice, channels, next);
    }
    for (int x = width; x < shape.width + 2; x++)
        *starts++ = (uint32_t)(next - entries);
    return next;
}

static void list(const Band *band, const void *sample)
{
    const Geometry *shape = band->geometry;
    uint32_t *starts = band->starts;
    uint32_t *next = band->entries;
    for (int row = 0, y = first_input_row(band); row < band_input_rows(band); row++, y++)
        for (int block = 0; block < band_blocks(band); block++)
            for (int bin = 0; bin < shape->bins; bin++, starts += band_line_starts(band)) {
                size_t at = y * input_row_bytes(shape, band->counts) +
                            bin * input_cell_bytes(shape, band->counts) + block * sizeof(uint64_t);
                const uint8_t *line =
                    y >= 0 && y < shape->height ? (const uint8_t *)sample + at : NULL;
                next = band->counts ? list_line(band, true, line, block, starts, next)
                                    : list_line(band, false, line, block, starts, next);
            }
}

const SpikeListKernels KERNELS(spike_lists) = {count, list};
