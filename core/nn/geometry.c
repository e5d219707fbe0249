#include "nn/geometry.h"

#include "base/numbers.h"

/* Outputs moved together: a cache line of the matrix, and few enough streams of weights. */
enum {
    OUTPUT_GROUP = 16
};

static inline __attribute__((always_inline)) void
exchange(const Geometry *geometry, bool back, float *weights, float *matrix, size_t pitch)
{
    size_t taps = (size_t)geometry->size * geometry->size;
    size_t inputs = (size_t)geometry->inputs;
    size_t outputs = (size_t)geometry->outputs;
    for (size_t first = 0; first < outputs; first += OUTPUT_GROUP)
        for (size_t input = 0; input < inputs; input++)
            for (size_t tap = 0; tap < taps; tap++) {
                float *row = matrix + (tap * inputs + input) * pitch;
                float *weight = weights + input * taps + tap;
                for (size_t output = first; output < MIN(first + OUTPUT_GROUP, outputs); output++)
                    if (back)
                        weight[output * inputs * taps] += row[output];
                    else
                        row[output] = weight[output * inputs * taps];
            }
}

void weights_to_matrix(const Geometry *geometry, const float *weights, float *matrix, size_t pitch)
{
    exchange(geometry, false, (float *)weights, matrix, pitch);
}

void weights_add_matrix(const Geometry *geometry, float *weights, const float *matrix, size_t pitch)
{
    exchange(geometry, true, weights, (float *)matrix, pitch);
}
