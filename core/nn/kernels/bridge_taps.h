/*
 * Where the deformable convolution's taps fall. A cell is the square between four pixels. Cells
 * start two pixels above and left of the plane, and reach as far below it.
 */
#ifndef NN_KERNELS_BRIDGE_TAPS_H
#define NN_KERNELS_BRIDGE_TAPS_H

#include "base/vector.h"
#include "nn/kernels/bridge_plane.h"

/* For the innermost loops, which get the best of the registers when they are compiled alone. */
#define OUT_OF_LINE static __attribute__((noinline))

INLINE int cells_before_origin(const SatGrid *grid)
{
    return SAT_REACH * grid->pitch + SAT_REACH;
}

/* For numbers that fit an int. */
INLINE Floats round_down(Floats numbers)
{
#if defined(__AVX512F__)
    return _mm512_floor_ps(numbers);
#elif defined(__AVX2__)
    return _mm256_floor_ps(numbers);
#else
    Ints whole = __builtin_convertvector(numbers, Ints);
    return __builtin_convertvector(whole + (__builtin_convertvector(whole, Floats) > numbers),
                                   Floats);
#endif
}

/*
 * The whole cells of an offset from cell `start`, and the fraction that is left. Any offset, even
 * one that is not a number, ends in a cell; those at either end of an axis hold only zeros.
 */
INLINE Floats split_offset(Floats offset, Floats start, int size, Floats *fraction)
{
    offset = smaller(larger(offset, -start), (float)(size + SAT_REACH) - start);
    Floats whole = round_down(offset);
    *fraction = offset - whole;
    return whole;
}

/* For a vector of pixels. */
typedef struct {
    int width, height;
    float cell_bytes, row_bytes;
    const float *offsets;
    Floats top, left;
} TapFinder;

typedef struct {
    Ints cell;   /* in bytes from the first */
    Floats y, x; /* inside it */
} Tap;

INLINE TapFinder tap_finder(const SatPlane *plane, int slot, size_t cell_bytes)
{
    const SatGrid *grid = plane->grid;
    return (TapFinder){grid->width,
                       grid->height,
                       (float)cell_bytes,
                       (float)(cell_bytes * grid->pitch),
                       plane->values.offsets + sat_offsets_at(slot),
                       load(grid->slot_y + slot),
                       load(grid->slot_x + slot)};
}

INLINE Tap find_tap(const TapFinder *finder, int row, int column)
{
    const float *offsets = finder->offsets + (row * SAT_SIDE + column) * 2 * SAT_BLOCK;
    Floats y = finder->top + (float)row, x = finder->left + (float)column;
    Floats place = y * finder->row_bytes + x * finder->cell_bytes;
    Tap tap;
    place += split_offset(load(offsets), y, finder->height, &tap.y) * finder->row_bytes;
    place += split_offset(load(offsets + SAT_BLOCK), x, finder->width, &tap.x) * finder->cell_bytes;
    tap.cell = __builtin_convertvector(place, Ints);
    return tap;
}

#endif
