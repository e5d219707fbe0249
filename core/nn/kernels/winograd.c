/* The matrices are Lavin and Gray's, for the points 0, 1, -1, 2, -2 and infinity. */
#include "nn/kernels/winograd.h"

#include "base/numbers.h"
#include "nn/kernels/activation.h"

/* Each of these transforms one line, and writes its results `step` apart. */

INLINE void weights_line(const Floats *g, Floats *out, size_t step)
{
    Floats even = (g[0] + g[2]) * (-1.0F / 6);
    Floats wide = g[0] * (1.0F / 24) + g[2] * (1.0F / 6);
    out[0] = g[0] * 0.25F;
    out[step] = even - g[1] * (1.0F / 6);
    out[2 * step] = even + g[1] * (1.0F / 6);
    out[3 * step] = wide + g[1] * (1.0F / 12);
    out[4 * step] = wide - g[1] * (1.0F / 12);
    out[5 * step] = g[2];
}

INLINE void input_line(const Floats *d, Floats *out, size_t step)
{
    Floats near_even = d[4] - 4 * d[2];
    Floats near_odd = d[3] - 4 * d[1];
    Floats far_even = d[4] - d[2];
    Floats far_odd = d[3] - d[1];
    out[0] = 4 * d[0] - 5 * d[2] + d[4];
    out[step] = near_even + near_odd;
    out[2 * step] = near_even - near_odd;
    out[3 * step] = far_even + 2 * far_odd;
    out[4 * step] = far_even - 2 * far_odd;
    out[5 * step] = 4 * d[1] - 5 * d[3] + d[5];
}

INLINE void output_line(const Floats *m, Floats *out, size_t step)
{
    Floats near_sum = m[1] + m[2];
    Floats near_difference = m[1] - m[2];
    Floats far_sum = m[3] + m[4];
    Floats far_difference = m[3] - m[4];
    out[0] = m[0] + near_sum + far_sum;
    out[step] = near_difference + 2 * far_difference;
    out[2 * step] = near_sum + 4 * far_sum;
    out[3 * step] = near_difference + 8 * far_difference + m[5];
}

INLINE void gradient_line(const Floats *g, Floats *out, size_t step)
{
    Floats near_even = g[0] + g[2];
    Floats near_odd = g[1] + g[3];
    Floats far_even = g[0] + 4 * g[2];
    Floats far_odd = g[1] + 4 * g[3];
    out[0] = g[0];
    out[step] = near_even + near_odd;
    out[2 * step] = near_even - near_odd;
    out[3 * step] = far_even + 2 * far_odd;
    out[4 * step] = far_even - 2 * far_odd;
    out[5 * step] = g[3];
}

INLINE void taps_line(const Floats *m, Floats *out, size_t step)
{
    Floats near_sum = (m[1] + m[2]) * (-1.0F / 6);
    Floats far_sum = m[3] + m[4];
    out[0] = m[0] * 0.25F + near_sum + far_sum * (1.0F / 24);
    out[step] = (m[2] - m[1]) * (1.0F / 6) + (m[3] - m[4]) * (1.0F / 12);
    out[2 * step] = near_sum + far_sum * (1.0F / 6) + m[5];
}

typedef void Line(const Floats *in, Floats *out, size_t step);

/* Rows of `side` vectors, `down` apart, of which those outside the bounds count as zero. */
typedef struct {
    const float *values;
    ptrdiff_t start, across, down;
    int left, top, right, bottom;
} Square;

/* Transforms each row. `columns` gets the results column by column, `side` in each. */
INLINE void transform_rows(Line *transform, int side, Square square, Floats *columns)
{
    UNROLLED
    for (int y = 0; y < side; y++) {
        Floats line[SPECTRUM_SIDE] = {0};
        UNROLLED
        for (int x = 0; x < side; x++)
            if (x >= square.left && x < square.right && y >= square.top && y < square.bottom)
                line[x] =
                    load(square.values + (square.start + y * square.down + x * square.across));
        transform(line, columns + y, (size_t)side);
    }
}

INLINE Square whole_square(const float *values, size_t pitch, int side)
{
    return (Square){values, 0, (ptrdiff_t)pitch, (ptrdiff_t)pitch * side, 0, 0, side, side};
}

/* From a square of `side` to one of `new_side`, whose vectors lie `pitch` apart. */
INLINE void transform_square(Line *transform, int side, Square square, int new_side, float *to,
                             size_t pitch)
{
    Floats columns[SPECTRUM_POINTS];
    transform_rows(transform, side, square, columns);
    UNROLLED
    for (int x = 0; x < new_side; x++) {
        Floats line[SPECTRUM_SIDE];
        transform(columns + (ptrdiff_t)x * side, line, 1);
        UNROLLED
        for (int y = 0; y < new_side; y++)
            store(to + (size_t)(y * new_side + x) * pitch, line[y]);
    }
}

static void from_weights(const float *taps, size_t count, float *spectrum, size_t pitch)
{
    for (size_t at = 0; at < count; at += LANES)
        transform_square(weights_line, 3, whole_square(taps + at, count, 3), SPECTRUM_SIDE,
                         spectrum + at, pitch);
}

static void to_weights(const float *spectrum, size_t pitch, size_t count, float *taps,
                       size_t tap_pitch)
{
    for (size_t at = 0; at < count; at += LANES)
        transform_square(taps_line, SPECTRUM_SIDE,
                         whole_square(spectrum + at, pitch, SPECTRUM_SIDE), 3, taps + at,
                         tap_pitch);
}

/* A tile with a `margin` around it. */
INLINE Square square_of(Slab slab, Tile tile, int margin, const float *values)
{
    int x = tile.x - margin;
    int y = tile.y - margin;
    ptrdiff_t across = (ptrdiff_t)slab.pitch * slab.geometry->bins;
    ptrdiff_t down = across * slab.geometry->width;
    ptrdiff_t start = (ptrdiff_t)(tile.image * slab.pitch) + y * down + x * across;
    return (Square){
        values, start, across, down, -x, -y, slab.geometry->width - x, slab.geometry->height - y};
}

INLINE void from_tile(Line *transform, int side, Square square, int channels, float *spectrum,
                      size_t pitch)
{
    bool inside =
        square.left <= 0 && square.top <= 0 && square.right >= side && square.bottom >= side;
    Square whole = {square.values, square.start, square.across, square.down, 0, 0, side, side};
    for (int at = 0; at < channels; at += LANES, square.start += LANES, whole.start += LANES)
        if (inside)
            transform_square(transform, side, whole, SPECTRUM_SIDE, spectrum + at, pitch);
        else
            transform_square(transform, side, square, SPECTRUM_SIDE, spectrum + at, pitch);
}

static void from_input(Slab slab, Tile tile, const float *input, float *spectrum, size_t pitch)
{
    from_tile(input_line, SPECTRUM_SIDE, square_of(slab, tile, 1, input), slab.channels, spectrum,
              pitch);
}

static void from_gradient(Slab slab, Tile tile, const float *gradient, float *spectrum,
                          size_t pitch)
{
    from_tile(gradient_line, TILE_SIDE, square_of(slab, tile, 0, gradient), slab.channels, spectrum,
              pitch);
}

static void to_output(Slab slab, Tile tile, const float *spectrum, size_t pitch,
                      const Finish *finish, float *output)
{
    Square square = square_of(slab, tile, 0, output);
    Finish local = *finish;
    for (int channel = 0, left = slab.channels; left > 0; channel += LANES, left -= LANES) {
        Floats scale = load_or(local.epilogue.scale, channel, left, 1);
        Floats shift = load_or(local.epilogue.shift, channel, left, 0);
        Floats columns[TILE_SIDE][SPECTRUM_SIDE];
        transform_rows(output_line, SPECTRUM_SIDE,
                       whole_square(spectrum + channel, pitch, SPECTRUM_SIDE), (Floats *)columns);
        for (int x = 0; x < MIN(TILE_SIDE, square.right); x++) {
            Floats line[TILE_SIDE];
            output_line(columns[x], line, 1);
            UNROLLED
            for (int y = 0; y < TILE_SIDE; y++) {
                if (y >= square.bottom)
                    break;
                ptrdiff_t at = square.start + y * square.down + x * square.across + channel;
                Floats value = activated(local.epilogue.activation, line[y] * scale + shift);
                if (local.addend)
                    value =
                        hinged(leak_of(local.after), value + load_some(local.addend + at, left));
                store_some(output + at, value, left);
            }
        }
    }
}

const WinogradKernels KERNELS(winograd) = {from_weights, from_input, to_output, from_gradient,
                                           to_weights};
