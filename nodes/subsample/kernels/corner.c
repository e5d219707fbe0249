#include "corner.h"

#include <evloom/numbers.h>
#include <evloom/vector.h>

enum {
    TILE = 256,
    SIDE = 4, /* of the patch that one response reads; the event is at [2][2] */
};

typedef uint8_t Bytes __attribute__((vector_size(4 * LANES)));
typedef uint64_t StripRows __attribute__((vector_size(SIDE * CORNER_STRIP)));
typedef uint32_t PatchRows __attribute__((vector_size(SIDE * SIDE)));

INLINE Bytes stamped(Bytes cells, Bytes lower, Bytes raise)
{
#if defined(__AVX512F__)
    return (Bytes)_mm512_max_epu8(_mm512_subs_epu8((__m512i)cells, (__m512i)lower), (__m512i)raise);
#elif defined(__AVX2__)
    return (Bytes)_mm256_max_epu8(_mm256_subs_epu8((__m256i)cells, (__m256i)lower), (__m256i)raise);
#else
    return ((cells - (lower & (Bytes)(cells != 0))) & (Bytes)(raise == 0)) | raise;
#endif
}

INLINE void stamp_block(uint8_t *cells, const CornerStamp *stamp)
{
    for (size_t at = 0; at < CORNER_BLOCK; at += sizeof(Bytes)) {
        Bytes bytes;
        memcpy(&bytes, cells + at, sizeof bytes);
        bytes = stamped(bytes, *(const Bytes *)(stamp->lower + at),
                        *(const Bytes *)(stamp->raise + at));
        memcpy(cells + at, &bytes, sizeof bytes);
    }
}

/* The cell at the left of a strip's row. A pixel's window starts at the cell (x, y). */
INLINE uint8_t *strip_row(const CornerSurface *surface, size_t column, size_t row)
{
    return surface->cells + column / CORNER_STRIP * (size_t)surface->strip_cells +
           row * CORNER_STRIP;
}

/* Four cells of four rows, a row to a word with its leftmost cell lowest. */
INLINE PatchRows read_patch(const CornerSurface *surface, size_t column, size_t row)
{
    const uint8_t *cells = strip_row(surface, column, row);
    StripRows left, right;
    memcpy(&left, cells, sizeof left);
    memcpy(&right, cells + surface->strip_cells, sizeof right);
    uint64_t shift = column % CORNER_STRIP * 8;
    return __builtin_convertvector(left >> shift | right << 1 << (63 - shift), PatchRows);
}

/* Saves each event's patch as it was before the event, and then updates the surface. */
INLINE void visit(CornerSurface surface, int size, const uint16_t *x, const uint16_t *y,
                  size_t count, uint32_t patches[][SIDE])
{
    const int strips = corner_strips(size), blocks = corner_blocks(size);
    const size_t inset = (size_t)size / 2 - 2;
    for (size_t i = 0; i < count; i++) {
        const size_t column = x[i], row = y[i];
        PatchRows patch = read_patch(&surface, column + inset, row + inset);
        memcpy(patches[i], &patch, sizeof patch);
        const CornerStamp *stamp =
            surface.stamps + column % CORNER_STRIP * (size_t)(strips * blocks);
        uint8_t *cells = strip_row(&surface, column, row);
        for (int strip = 0; strip < strips; strip++, cells += surface.strip_cells)
            for (ptrdiff_t block = 0; block < blocks; block++)
                stamp_block(cells + block * CORNER_BLOCK, stamp++);
    }
}

/* All values up to the three sums are whole numbers that a float holds exactly. */
INLINE float response(const uint32_t patch[SIDE], int32_t floor, float k)
{
    float s[SIDE][SIDE];
    UNROLLED
    for (int row = 0; row < SIDE; row++) {
        UNROLLED
        for (int column = 0; column < SIDE; column++) {
            int32_t cell = (int32_t)(patch[row] >> 8 * column & 0xFF);
            s[row][column] = (float)((cell + floor) & -(cell > 1));
        }
    }
    s[2][2] = 255;
    float xx = 0, xy = 0, yy = 0;
    UNROLLED
    for (int i = 0; i < 4; i++) {
        const int r = 1 + i / 2, c = 1 + i % 2;
        float falling = s[r + 1][c + 1] - s[r - 1][c - 1];
        float rising = s[r - 1][c + 1] - s[r + 1][c - 1];
        float gx = falling + rising + 2 * (s[r][c + 1] - s[r][c - 1]);
        float gy = falling - rising + 2 * (s[r + 1][c] - s[r - 1][c]);
        xx += gx * gx;
        xy += gx * gy;
        yy += gy * gy;
    }
    return (xx * yy - xy * xy - k * (xx + yy) * (xx + yy)) *
           (float)(1 / (2040.0 * 2040 * 2040 * 2040));
}

static void score(const CornerSurface *surface, const LoomEvents *events, float *scores)
{
    /* What turns a saved cell into its value on the 8-bit surface after the event. */
    const int32_t floor = 253 - surface->depth;
    const float k = surface->k;
    uint32_t patches[TILE + LANES][SIDE] = {0};
    float responses[TILE + LANES];
    for (size_t first = 0; first < events->count; first += TILE) {
        size_t count = MIN(events->count - first, TILE);
        const uint16_t *x = events->x + first, *y = events->y + first;
        if (surface->size == 7)
            visit(*surface, 7, x, y, count, patches);
        else
            visit(*surface, surface->size, x, y, count, patches);
        /* Whole vectors only: a scalar tail might round differently, and the cut would show. */
        for (size_t i = 0; i < count; i += LANES)
            for (size_t lane = 0; lane < LANES; lane++)
                responses[i + lane] = response(patches[i + lane], floor, k);
        memcpy(scores + first, responses, count * sizeof(float));
    }
}

const CornerKernels KERNELS(corner) = {score};
