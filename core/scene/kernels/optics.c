#include "scene/kernels/optics.h"

#include "base/numbers.h"
#include "base/vector.h"

INLINE Floats magnitude(Floats values)
{
    return (Floats)((Ints)values & INT32_MAX);
}

/* The fraction of each pixel that a stroke covers, from the distance to its edge. */
INLINE Floats coverage(const Stroke *stroke, Floats x, float y)
{
    const Floats zero = {0};
    Floats along = magnitude(x * stroke->along_x + y * stroke->along_y) -
                   (stroke->half_length - stroke->radius);
    Floats across = magnitude(y * stroke->along_x - x * stroke->along_y) -
                    (stroke->half_width - stroke->radius);
    Floats distance = larger(along, across);
    if (stroke->radius > 0) {
        along = larger(along, zero);
        across = larger(across, zero);
        distance = square_root(along * along + across * across) + smaller(distance, zero);
    }
    return smaller(larger(0.5F + stroke->radius - distance, zero), splat(1));
}

static void paint(const PixelArray *pixel_array, const Stroke *given)
{
    const Stroke stroke = *given;
    float reach_x, reach_y;
    stroke_reach(&stroke, &reach_x, &reach_y);
    int left = MAX((int)(stroke.x - reach_x - 0.25F), 0) / LANES * LANES;
    int right = MIN((int)(stroke.x + reach_x + 1.25F), pixel_array->width);
    int top = MAX((int)(stroke.y - reach_y - 0.25F), 0);
    int bottom = MIN((int)(stroke.y + reach_y + 1.25F), pixel_array->height);
    size_t pitch = (size_t)pixel_array->pitch;
    for (int column = left; column < right; column += LANES) {
        Floats x = __builtin_convertvector(lane_numbers() + column, Floats) + (0.5F - stroke.x);
        float *light = pixel_array->light + (size_t)top * pitch + column;
        for (int row = top; row < bottom; row++, light += pitch) {
            Floats under = load(light),
                   covered = coverage(&stroke, x, (float)row + 0.5F - stroke.y);
            store(light, under + (stroke.shade - under) * covered);
        }
    }
}

INLINE Floats whole(Floats values)
{
    return __builtin_convertvector(__builtin_convertvector(values, Ints), Floats);
}

static size_t sense(const PixelArray *pixel_array, int y, Crossing *crossings)
{
    size_t count = 0, row = (size_t)y * (size_t)pixel_array->pitch;
    float *light = pixel_array->light + row, *level = pixel_array->level + row;
    const float *gain = pixel_array->gain + row, *offset = pixel_array->offset + row;
    for (int x = 0, width = pixel_array->width; x < width; x += LANES) {
        Floats before = load(level + x);
        Floats after = load(light + x) * load(gain + x) + load(offset + x);
        store(level + x, after);
        store(light + x, (Floats){0});
        unsigned fired = bits_at_least(magnitude(whole(after) - whole(before)), splat(1));
        for (; fired; fired &= fired - 1) {
            int lane = __builtin_ctz(fired);
            crossings[count++] =
                (Crossing){(uint16_t)(x + lane), (uint16_t)y, before[lane], after[lane]};
        }
    }
    return count;
}

const OpticsKernels KERNELS(optics) = {.paint = paint, .sense = sense};
