/*
 * The deformable convolution and its ReLU in bfloat16, for inference. An edge is the top of a cell:
 * one cache line, whose lanes hold each of ten bins' two pixels there. So a tap is two products of
 * pairs, with its cell's edge and the one below.
 */
#include "nn/kernels/bfloat.h"
#include "nn/kernels/bridge_lanes.h"
#include "nn/kernels/bridge_taps.h"

#if HAS_BFLOAT16

/* For one ten of bins, each in its lane. */
typedef struct {
    Floats taps[SAT_TAPS], bias;
} Weights;

/* Where the taps fall for a vector of pixels, with the pairs of shares that the two edges have. */
typedef struct {
    _Alignas(Floats) float upper[SAT_TAPS][LANES], lower[SAT_TAPS][LANES];
    uint32_t edge[SAT_TAPS][LANES]; /* in bytes from the first */
} Footprints;

static size_t edge_count(const SatGrid *grid)
{
    return ROUND_UP((size_t)(grid->height + 2 * SAT_REACH) * grid->pitch + 1, LANES);
}

static SatStageBytes bytes(const SatGrid *grid)
{
    return (SatStageBytes){.weights = sizeof(Weights) * grid->tens,
                           .forward_work = sizeof(Floats) * grid->tens * edge_count(grid)};
}

static void prepare(const SatGrid *grid, const SatParameters *parameters, void *memory)
{
    for (int bin = 0; bin < grid->bins; bin++) {
        Weights *weights = (Weights *)memory + bin / SAT_TEN;
        weights->bias[bin % SAT_TEN] = parameters->bias[SAT_DEFORM][bin];
        for (int tap = 0; tap < SAT_TAPS; tap++)
            weights->taps[tap][bin % SAT_TEN] =
                parameters->weight[SAT_DEFORM][bin * SAT_TAPS + tap];
    }
}

/* Fills [tens][edge_count]. */
static void make_edges(const SatPlane *plane, float *edges)
{
    const SatGrid grid = *plane->grid;
    const float *images = plane->values.readout + grid.origin - cells_before_origin(&grid);
    for (int ten = 0; ten < grid.tens; ten++, images += (size_t)SAT_TEN * grid.area)
        for (size_t at = 0; at < edge_count(&grid); at += LANES, edges += LANES * LANES) {
            Floats pairs[LANES] = {0};
            UNROLLED
            for (size_t bin = 0; bin < SAT_TEN; bin++) {
                const float *left = images + bin * grid.area + at;
                pairs[bin] = paired(load(left), load(left + 1));
            }
            transpose(pairs, LANES);
            store_vectors(edges, LANES, pairs, LANES);
        }
}

static void find_footprints(const SatPlane *plane, int slot, Footprints *footprints)
{
    const TapFinder finder = tap_finder(plane, slot, sizeof(Floats));
    for (int row = 0; row < SAT_SIDE; row++) {
        UNROLLED
        for (int column = 0; column < SAT_SIDE; column++) {
            int at = row * SAT_SIDE + column;
            Tap tap = find_tap(&finder, row, column);
            Floats lower_right = tap.x * tap.y, upper_right = tap.x - lower_right;
            store(footprints->upper[at], paired(1 - tap.y - upper_right, upper_right));
            store(footprints->lower[at], paired(tap.y - lower_right, lower_right));
            memcpy(footprints->edge[at], &tap.cell, sizeof tap.cell);
        }
    }
}

INLINE void spread_quad(const float *quad, Words spread[QUAD])
{
    Words all = (Words)repeat_quad((const Quad *)quad);
    spread[0] = __builtin_shufflevector(all, all, IN_QUADS(0, 0, 0, 0));
    spread[1] = __builtin_shufflevector(all, all, IN_QUADS(1, 1, 1, 1));
    spread[2] = __builtin_shufflevector(all, all, IN_QUADS(2, 2, 2, 2));
    spread[3] = __builtin_shufflevector(all, all, IN_QUADS(3, 3, 3, 3));
}

/* One tap of four pixels. Loads bound its speed, so each one serves several pixels where it can. */
INLINE void add_samples(const char *edges, const char *below, const Footprints *footprints, int tap,
                        int first, Floats weight, Floats sums[QUAD])
{
    Words upper[QUAD], lower[QUAD];
    uint64_t places[QUAD / 2];
    spread_quad(&footprints->upper[tap][first], upper);
    spread_quad(&footprints->lower[tap][first], lower);
    memcpy(places, &footprints->edge[tap][first], sizeof places);
    __asm__("" : "+r"(places[0]), "+r"(places[1])); /* or the compiler loads each half */
    EACH_IN (i, upper) {
        uint32_t edge = (uint32_t)(places[i / 2] >> i % 2 * 32);
        Floats sample = add_lane_products(splat(0), upper[i], *(const Floats *)(edges + edge));
        sums[i] += add_lane_products(sample, lower[i], *(const Floats *)(below + edge)) * weight;
    }
}

/* `below` is a row after `edges`. */
OUT_OF_LINE void sum_taps(const Weights *weights, const char *edges, const char *below,
                          const Footprints *footprints, Floats totals[LANES])
{
    Floats sums[LANES];
    EACH_IN (i, sums)
        sums[i] = weights->bias;
    for (int tap = 0; tap < SAT_TAPS; tap++) {
        UNROLLED
        for (int first = 0; first < LANES; first += QUAD)
            add_samples(edges, below, footprints, tap, first, weights->taps[tap], sums + first);
    }
    EACH_IN (i, sums)
        totals[i] = sums[i];
}

static void deform(const Weights *weights, const SatGrid *grid, const Floats *edges,
                   const Footprints *footprints, int slot, float *deformed)
{
    Floats totals[LANES], filled = load(grid->slots.filled + slot);
    sum_taps(weights, (const char *)edges, (const char *)(edges + grid->pitch), footprints, totals);
    transpose(totals, LANES);
    UNROLLED
    for (size_t bin = 0; bin < SAT_TEN; bin++)
        store(deformed + bin * grid->slots.count + slot, larger(splat(0), totals[bin]) * filled);
}

static void forward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    const Floats *edges = plane->work;
    make_edges(plane, plane->work);
    for (int slot = 0; slot < grid.slots.count; slot += LANES) {
        Footprints footprints;
        find_footprints(plane, slot, &footprints);
        for (int ten = 0; ten < grid.tens; ten++)
            deform((const Weights *)weights + ten, &grid, edges + ten * edge_count(&grid),
                   &footprints, slot,
                   plane->values.deformed + (size_t)ten * SAT_TEN * grid.slots.count);
    }
}

const SatStage KERNELS(sat_deform_bfloat16) = {bytes, prepare, forward, NULL};

#else

const SatStage KERNELS(sat_deform_bfloat16) = {0};

#endif
