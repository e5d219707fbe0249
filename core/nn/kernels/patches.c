#include "nn/kernels/patches.h"

#include <stdbool.h>

#include "base/vector.h"

/* One pixel's channels: into the patch (zeros if it is outside), or added back to the image. */
INLINE void move_pixel(bool gathering, float *pixel, float *patch, int channels)
{
    for (int channel = 0; channel < channels; channel += LANES) {
        int left = channels - channel;
        Floats value = pixel ? load_some(pixel + channel, left) : splat(0);
        if (gathering)
            store_some(patch + channel, value, left);
        else if (pixel)
            store_some(pixel + channel, value + load_some(patch + channel, left), left);
    }
}

INLINE void move_patches(bool gathering, const Geometry *geometry, PatchRange range, float *images,
                         float *patches)
{
    Geometry shape = *geometry;
    size_t columns = (size_t)output_width(&shape);
    size_t rows = (size_t)output_height(&shape);
    size_t pixel_floats = (size_t)shape.bins * shape.inputs;
    size_t column = range.first % columns;
    size_t row = range.first / columns % rows;
    size_t sample = range.first / columns / rows;
    for (size_t done = 0; done < range.count; done++) {
        int y = (int)row * shape.stride + range.filter_y - padding(&shape);
        int left_x = (int)column * shape.stride - padding(&shape);
        for (size_t bin = 0; bin < pixel_floats; bin += shape.inputs)
            for (int x = left_x; x < left_x + shape.size; x++, patches += shape.inputs) {
                bool inside = y >= 0 && y < shape.height && x >= 0 && x < shape.width;
                size_t at = ((sample * shape.height + y) * shape.width + x) * pixel_floats + bin;
                move_pixel(gathering, inside ? images + at : NULL, patches, shape.inputs);
            }
        if (++column < columns)
            continue;
        column = 0;
        row = row + 1 < rows ? row + 1 : 0;
        sample += row == 0;
    }
}

static void gather(const Geometry *geometry, PatchRange range, const float *images, float *patches)
{
    move_patches(true, geometry, range, (float *)images, patches);
}

static void scatter_add(const Geometry *geometry, PatchRange range, const float *patches,
                        float *images)
{
    move_patches(false, geometry, range, images, (float *)patches);
}

const PatchKernels KERNELS(patches) = {gather, scatter_add};
