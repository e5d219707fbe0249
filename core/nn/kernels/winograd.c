/*
 * The matrices are Lavin and Gray's, for the points 0, NEAR, -NEAR, FAR, -FAR and infinity. These
 * magnify rounding errors about five times; the usual 1 and 2 would do so eleven times.
 */
#include "nn/kernels/winograd.h"

#include "base/numbers.h"
#include "nn/kernels/activation.h"
#include "nn/kernels/bfloat.h"

#define NEAR 0.625F
#define FAR 1.5F
#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)

/* One over the product of a point's distances from the others. */
#define ZERO_SHARE (1 / (NEAR2 * FAR2))
#define NEAR_SHARE (1 / (2 * NEAR2 * (NEAR2 - FAR2)))
#define FAR_SHARE (1 / (2 * FAR2 * (FAR2 - NEAR2)))

/* Each of these transforms one line, and writes its results `step` apart. */

INLINE void weights_line(const Floats *g, Floats *out, size_t step)
{
    Floats near_even = g[0] * NEAR_SHARE + g[2] * (NEAR2 * NEAR_SHARE);
    Floats far_even = g[0] * FAR_SHARE + g[2] * (FAR2 * FAR_SHARE);
    out[0] = g[0] * ZERO_SHARE;
    out[step] = near_even + g[1] * (NEAR * NEAR_SHARE);
    out[2 * step] = near_even - g[1] * (NEAR * NEAR_SHARE);
    out[3 * step] = far_even + g[1] * (FAR * FAR_SHARE);
    out[4 * step] = far_even - g[1] * (FAR * FAR_SHARE);
    out[5 * step] = g[2];
}

INLINE void input_line(const Floats *d, Floats *out, size_t step)
{
    Floats near_even = d[4] - FAR2 * d[2];
    Floats near_odd = d[3] - FAR2 * d[1];
    Floats far_even = d[4] - NEAR2 * d[2];
    Floats far_odd = d[3] - NEAR2 * d[1];
    out[0] = d[4] - (NEAR2 + FAR2) * d[2] + NEAR2 * FAR2 * d[0];
    out[step] = near_even + NEAR * near_odd;
    out[2 * step] = near_even - NEAR * near_odd;
    out[3 * step] = far_even + FAR * far_odd;
    out[4 * step] = far_even - FAR * far_odd;
    out[5 * step] = d[5] - (NEAR2 + FAR2) * d[3] + NEAR2 * FAR2 * d[1];
}

INLINE void output_line(const Floats *m, Floats *out, size_t step)
{
    Floats near_sum = m[1] + m[2];
    Floats near_difference = m[1] - m[2];
    Floats far_sum = m[3] + m[4];
    Floats far_difference = m[3] - m[4];
    out[0] = m[0] + near_sum + far_sum;
    out[step] = NEAR * near_difference + FAR * far_difference;
    out[2 * step] = NEAR2 * near_sum + FAR2 * far_sum;
    out[3 * step] = m[5] + NEAR2 * NEAR * near_difference + FAR2 * FAR * far_difference;
}

INLINE void gradient_line(const Floats *g, Floats *out, size_t step)
{
    Floats near_even = g[0] + NEAR2 * g[2];
    Floats near_odd = g[1] + NEAR2 * g[3];
    Floats far_even = g[0] + FAR2 * g[2];
    Floats far_odd = g[1] + FAR2 * g[3];
    out[0] = g[0];
    out[step] = near_even + NEAR * near_odd;
    out[2 * step] = near_even - NEAR * near_odd;
    out[3 * step] = far_even + FAR * far_odd;
    out[4 * step] = far_even - FAR * far_odd;
    out[5 * step] = g[3];
}

INLINE void taps_line(const Floats *m, Floats *out, size_t step)
{
    Floats near_sum = (m[1] + m[2]) * NEAR_SHARE;
    Floats far_sum = (m[3] + m[4]) * FAR_SHARE;
    out[0] = m[0] * ZERO_SHARE + near_sum + far_sum;
    out[step] = (m[1] - m[2]) * (NEAR * NEAR_SHARE) + (m[3] - m[4]) * (FAR * FAR_SHARE);
    out[2 * step] = m[5] + NEAR2 * near_sum + FAR2 * far_sum;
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

/* A square whose vectors lie `pitch` floats apart. */
typedef struct {
    float *values;
    size_t pitch;
    bool bfloat16;
} Target;

/* From a square of `side` to one of `new_side`. */
INLINE void transform_square(Line *transform, int side, Square square, int new_side, Target to)
{
    Floats columns[SPECTRUM_POINTS];
    transform_rows(transform, side, square, columns);
    UNROLLED
    for (int x = 0; x < new_side; x++) {
        Floats line[SPECTRUM_SIDE];
        transform(columns + (ptrdiff_t)x * side, line, 1);
        UNROLLED
        for (int y = 0; y < new_side; y++) {
            float *place = to.values + (size_t)(y * new_side + x) * to.pitch;
            if (to.bfloat16)
                store_bfloat16(place, 0, line[y]);
            else
                store(place, line[y]);
        }
    }
}

static void from_weights(const float *taps, size_t count, float *spectrum, size_t pitch)
{
    for (size_t at = 0; at < count; at += LANES)
        transform_square(weights_line, 3, whole_square(taps + at, count, 3), SPECTRUM_SIDE,
                         (Target){spectrum + at, .pitch = pitch});
}

static void from_weights_bfloat16(const float *taps, size_t count, size_t width, float *spectrum,
                                  size_t pitch)
{
    for (size_t row = 0; HAS_BFLOAT16 && row < count; row += 2 * width)
        for (size_t at = 0; at < width; at += LANES) {
            Floats rows[2][SPECTRUM_POINTS];
            for (size_t i = 0; i < 2; i++)
                transform_square(weights_line, 3,
                                 whole_square(taps + row + i * width + at, count, 3), SPECTRUM_SIDE,
                                 (Target){(float *)rows[i], .pitch = LANES});
            for (size_t point = 0; point < SPECTRUM_POINTS; point++)
                store(spectrum + point * pitch + row / 2 + at,
                      paired(rows[0][point], rows[1][point]));
        }
}

static void to_weights(const float *spectrum, size_t pitch, size_t count, float *taps,
                       size_t tap_pitch)
{
    for (size_t at = 0; at < count; at += LANES)
        transform_square(taps_line, SPECTRUM_SIDE,
                         whole_square(spectrum + at, pitch, SPECTRUM_SIDE), 3,
                         (Target){taps + at, .pitch = tap_pitch});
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

INLINE void from_tile(Line *transform, int side, Square square, int channels, Target to)
{
    bool inside =
        square.left <= 0 && square.top <= 0 && square.right >= side && square.bottom >= side;
    Square whole = {square.values, square.start, square.across, square.down, 0, 0, side, side};
    for (int at = 0; at < channels; at += LANES, square.start += LANES, whole.start += LANES,
             to.values += LANES >> to.bfloat16)
        if (inside)
            transform_square(transform, side, whole, SPECTRUM_SIDE, to);
        else
            transform_square(transform, side, square, SPECTRUM_SIDE, to);
}

static void from_input(Slab slab, Tile tile, const float *input, bool bfloat16, float *spectrum,
                       size_t pitch)
{
    Square square = square_of(slab, tile, 1, input);
    if (HAS_BFLOAT16 && bfloat16)
        from_tile(input_line, SPECTRUM_SIDE, square, slab.channels,
                  (Target){spectrum, pitch, true});
    else
        from_tile(input_line, SPECTRUM_SIDE, square, slab.channels,
                  (Target){spectrum, pitch, false});
}

static void from_gradient(Slab slab, Tile tile, const float *gradient, float *spectrum,
                          size_t pitch)
{
    from_tile(gradient_line, TILE_SIDE, square_of(slab, tile, 0, gradient), slab.channels,
              (Target){spectrum, .pitch = pitch});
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

const WinogradKernels KERNELS(winograd) = {from_weights, from_weights_bfloat16, from_input,
                                           to_output,    from_gradient,         to_weights};
