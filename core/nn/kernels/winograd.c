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

INLINE void store_column(const Floats *column, int x, float *spectrum, size_t pitch, int left)
{
    UNROLLED
    for (int y = 0; y < SPECTRUM_SIDE; y++)
        store_some(spectrum + (size_t)(y * SPECTRUM_SIDE + x) * pitch, column[y], left);
}

static void from_weights(const float *taps, size_t count, float *spectrum, size_t pitch)
{
    for (size_t at = 0; at < count; at += LANES) {
        int left = (int)MIN(count - at, LANES);
        Floats columns[SPECTRUM_SIDE][3];
        Floats line[SPECTRUM_SIDE];
        for (size_t y = 0; y < 3; y++) {
            for (size_t x = 0; x < 3; x++)
                line[x] = load_some(taps + (y * 3 + x) * count + at, left);
            weights_line(line, (Floats *)columns + y, 3);
        }
        for (int x = 0; x < SPECTRUM_SIDE; x++) {
            weights_line(columns[x], line, 1);
            store_column(line, x, spectrum + at, pitch, left);
        }
    }
}

INLINE bool is_inside(const Geometry *geometry, int x, int y)
{
    return x >= 0 && x < geometry->width && y >= 0 && y < geometry->height;
}

INLINE size_t pixel_at(const Geometry *geometry, Tile tile, int x, int y)
{
    return tile.image + ((size_t)y * geometry->width + x) * geometry->bins;
}

static void from_input(const Geometry *geometry, Tile tile, const float *input, float *spectrum,
                       size_t pitch)
{
    const float *pixels[SPECTRUM_POINTS];
    for (int point = 0; point < SPECTRUM_POINTS; point++) {
        int x = tile.x - 1 + point % SPECTRUM_SIDE;
        int y = tile.y - 1 + point / SPECTRUM_SIDE;
        size_t at = pixel_at(geometry, tile, x, y) * geometry->inputs;
        pixels[point] = is_inside(geometry, x, y) ? input + at : NULL;
    }
    for (int channel = 0, left = geometry->inputs; left > 0; channel += LANES, left -= LANES) {
        Floats columns[SPECTRUM_SIDE][SPECTRUM_SIDE];
        Floats line[SPECTRUM_SIDE];
        for (int y = 0; y < SPECTRUM_SIDE; y++) {
            UNROLLED
            for (int x = 0; x < SPECTRUM_SIDE; x++)
                line[x] = load_or(pixels[y * SPECTRUM_SIDE + x], channel, left, 0);
            input_line(line, (Floats *)columns + y, SPECTRUM_SIDE);
        }
        for (int x = 0; x < SPECTRUM_SIDE; x++) {
            input_line(columns[x], line, 1);
            store_column(line, x, spectrum + channel, pitch, left);
        }
    }
}

static void to_output(const Geometry *geometry, Tile tile, const float *spectrum, size_t pitch,
                      const Epilogue *epilogue, bool accumulate, float *output)
{
    Geometry shape = *geometry;
    for (int channel = 0, left = shape.outputs; left > 0; channel += LANES, left -= LANES) {
        Floats scale = load_or(epilogue->scale, channel, left, 1);
        Floats shift = load_or(epilogue->shift, channel, left, 0);
        Floats columns[TILE_SIDE][SPECTRUM_SIDE];
        Floats line[SPECTRUM_SIDE];
        for (size_t y = 0; y < SPECTRUM_SIDE; y++) {
            UNROLLED
            for (size_t x = 0; x < SPECTRUM_SIDE; x++)
                line[x] = load_some(spectrum + (y * SPECTRUM_SIDE + x) * pitch + channel, left);
            output_line(line, (Floats *)columns + y, SPECTRUM_SIDE);
        }
        for (int x = 0; x < TILE_SIDE && tile.x + x < shape.width; x++) {
            output_line(columns[x], line, 1);
            for (int y = 0; y < TILE_SIDE && tile.y + y < shape.height; y++) {
                size_t pixel = pixel_at(&shape, tile, tile.x + x, tile.y + y);
                float *to = output + pixel * shape.outputs + channel;
                Floats value = activated(epilogue->activation, line[y] * scale + shift);
                store_some(to, accumulate ? value + load_some(to, left) : value, left);
            }
        }
    }
}

const WinogradKernels KERNELS(winograd) = {from_weights, from_input, to_output};
