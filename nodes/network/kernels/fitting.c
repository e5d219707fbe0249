#include "fitting.h"

#include <evloom/vector.h>

#include <math.h>

static void gather(RowPlan plan, const float *input, float *row)
{
    for (int pixel = 0; pixel < plan.pixels; pixel++, row += plan.channels)
        for (int i = 0, left = plan.channels; left > 0; i += LANES, left -= LANES)
            store_some(row + i, load_some(input + plan.sources[pixel] + i, left), left);
}

static void scatter(RowPlan plan, const float *row, float *input)
{
    for (int pixel = 0; pixel < plan.pixels; pixel++, row += plan.channels)
        for (int i = 0, left = plan.channels; left > 0; i += LANES, left -= LANES)
            add_to(input + plan.sources[pixel] + i, load_some(row + i, left), left);
}

static void compress(const float *values, float *compressed, size_t count)
{
    for (size_t i = 0; i < count; i++)
        compressed[i] = values[i] / sqrtf(1 + fabsf(values[i]));
}

static void compress_backward(const float *values, const float *given, float *gradient,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float grown = 1 + fabsf(values[i]);
        gradient[i] = given[i] * (1 + grown) / (2 * grown * sqrtf(grown));
    }
}

const FittingKernels KERNELS(fitting) = {gather, scatter, compress, compress_backward};
