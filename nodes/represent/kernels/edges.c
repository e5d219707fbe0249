#include "edges.h"

#include <evloom/vector.h>

/* Sums of whole numbers, so that every instruction set gives the same. */
typedef struct {
    double sizes, squares;
} Sums;

INLINE Floats magnitude(Floats values)
{
    return (Floats)((Ints)values & INT32_MAX);
}

static void limit_by_neighbours(LoomSensor size, float *image, float *spare)
{
    const ptrdiff_t row = size.width + 2 * EDGES_REACH + EDGES_SLACK;
    float *sizes = spare + EDGES_REACH * row + EDGES_REACH;
    for (ptrdiff_t y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x += LANES)
            store(sizes + y * row + x,
                  magnitude(load_some(image + y * size.width + x, size.width - x)));
    for (ptrdiff_t y = 0; y < size.height; y++, image += size.width) {
        for (int x = 0; x < size.width; x += LANES) {
            const float *middle = sizes + y * row + x;
            Floats most = larger(load(middle - EDGES_REACH), load(middle + EDGES_REACH));
            for (int across = -EDGES_REACH; across <= EDGES_REACH; across += EDGES_REACH)
                most = larger(most, larger(load(middle + across - EDGES_REACH * row),
                                           load(middle + across + EDGES_REACH * row)));
            Floats limit = 2 * most + 1, counts = load_some(image + x, size.width - x);
            store_some(image + x, smaller(larger(counts, -limit), limit), size.width - x);
        }
    }
}

/* The mean of the counts, each up to `most`, as an event meets them. */
static float typical_count(LoomSensor size, const float *image, float most)
{
    Sums sums = {0};
    for (int y = 0; y < size.height; y++, image += size.width) {
        Floats sizes = {0}, squares = {0};
        for (int x = 0; x < size.width; x += LANES) {
            Floats counts = smaller(magnitude(load_some(image + x, size.width - x)), splat(most));
            sizes += counts;
            squares += counts * counts;
        }
        sums.sizes += lane_sum(sizes);
        sums.squares += lane_sum(squares);
    }
    return sums.sizes > 0 ? (float)(sums.squares / sums.sizes) : 1;
}

static void normalise(LoomSensor size, float *image, float *spare)
{
    limit_by_neighbours(size, image, spare);
    /* A lamp's few large counts must not dim all else. */
    float edge = typical_count(size, image, 100);
    edge = typical_count(size, image, __builtin_ceilf(2 * edge));
    for (size_t i = 0; i < (size_t)size.width * size.height; i++)
        image[i] /= __builtin_sqrtf(image[i] * image[i] + edge * edge);
}

const EdgeKernels KERNELS(edges) = {.normalise = normalise};
