#include "nn/kernels/optimiser.h"

#include "base/numbers.h"
#include "base/vector.h"

/* The moments of a gradient that has gone quiet would decay into denormals, which are slow. */
INLINE Floats flushed(Floats values)
{
    return choose(larger(values, -values) < 1e-30F, splat(0), values);
}

/* Leaves zeros in its place. */
INLINE Floats take_gradient(Coefficients by, float *gradient, Floats values, int count)
{
    Floats scaled = load_some(gradient, count) * by.scale;
    store_some(gradient, splat(0), count);
    return smaller(larger(scaled, splat(-by.clip)), splat(by.clip)) + by.coupled_decay * values;
}

static void sgd(Coefficients by, const Trainable *trainable)
{
    Trainable run = *trainable;
    for (size_t i = 0; i < run.count; i += LANES) {
        int count = (int)MIN(LANES, run.count - i);
        Floats values = load_some(run.values + i, count);
        Floats mean = by.momentum * load_some(run.mean + i, count) +
                      take_gradient(by, run.gradient + i, values, count);
        store_some(run.mean + i, flushed(mean), count);
        store_some(run.values + i, values - by.rate * mean, count);
    }
}

static void adam(Coefficients by, const Trainable *trainable)
{
    Trainable run = *trainable;
    for (size_t i = 0; i < run.count; i += LANES) {
        int count = (int)MIN(LANES, run.count - i);
        Floats values = load_some(run.values + i, count);
        Floats gradient = take_gradient(by, run.gradient + i, values, count);
        Floats mean = by.momentum * load_some(run.mean + i, count) + by.fresh_share * gradient;
        Floats square = (float)ADAM_BETA2 * load_some(run.square + i, count) +
                        (float)(1 - ADAM_BETA2) * gradient * gradient;
        store_some(run.mean + i, flushed(mean), count);
        store_some(run.square + i, flushed(square), count);
        Floats spread = square_root(square) * by.square_correction + 1e-8F;
        store_some(run.values + i, values * by.kept - by.rate * mean / spread, count);
    }
}

static double sum_squares(const float *values, size_t count)
{
    double sums[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += (double)values[i + lane] * values[i + lane];
    double sum = 0;
    for (; i < count; i++)
        sum += (double)values[i] * values[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

const OptimiserKernels KERNELS(optimiser) = {sgd, adam, sum_squares};
