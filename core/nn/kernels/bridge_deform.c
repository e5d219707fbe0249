/*
 * The deformable convolution and its ReLU. All bins share a tap's offset, so the plane is first
 * recast as cells, and one tap of one pixel is then a cell times a quad times the tap's weights.
 */
#include "base/numbers.h"
#include "nn/kernels/bridge_cell.h"
#include "nn/kernels/bridge_transpose.h"

enum {
    ABREAST = LANES / 4, /* pixels whose sums fit the registers */
};

/* For one ten of bins. */
typedef struct {
    _Alignas(Floats) float taps[SAT_TAPS][CELL]; /* each weight fills its bin's quad */
    float bias[SAT_TEN];
} Weights;

/* Where one tap falls for a vector of pixels. */
typedef struct {
    _Alignas(Floats) Quad powers[LANES]; /* 1, x, y and xy inside the cell */
    uint32_t cell[LANES];                /* in bytes from the first */
} Footprints;

/* Cells start two pixels above and left of the plane, and end with the first that is all zero. */
static int cell_count(const SatGrid *grid)
{
    return ROUND_UP((grid->height + SAT_REACH + 1) * grid->pitch + 1, SAT_BLOCK);
}

static size_t cell_floats(const SatGrid *grid)
{
    return (size_t)cell_count(grid) * CELL;
}

static int first_cell_pixel(const SatGrid *grid)
{
    return grid->origin - SAT_REACH * grid->pitch - SAT_REACH;
}

static SatStageBytes bytes(const SatGrid *grid)
{
    size_t by_pixel = sizeof(float) * grid->area * SAT_TEN;
    size_t cells = sizeof(float) * grid->tens * cell_floats(grid);
    return (SatStageBytes){sizeof(Weights) * grid->tens, cells + by_pixel, 2 * cells + by_pixel};
}

static void prepare(const SatGrid *grid, const SatParameters *parameters, void *memory)
{
    for (int bin = 0; bin < grid->bins; bin++) {
        Weights *weights = (Weights *)memory + bin / SAT_TEN;
        weights->bias[bin % SAT_TEN] = parameters->bias[SAT_DEFORM][bin];
        for (int i = 0; i < SAT_TAPS * QUAD; i++)
            weights->taps[i / QUAD][bin % SAT_TEN * QUAD + i % QUAD] =
                parameters->weight[SAT_DEFORM][bin * SAT_TAPS + i / QUAD];
    }
}

/* Fills [tens][cell_count], and uses the memory after them. */
static void make_cells(const SatPlane *plane, float *cells)
{
    const SatGrid grid = *plane->grid;
    float *by_pixel = cells + grid.tens * cell_floats(&grid);
    for (int ten = 0; ten < grid.tens; ten++) {
        interleave_images(plane->values.readout + (size_t)ten * SAT_TEN * grid.area, SAT_TEN,
                          grid.area, by_pixel);
        const float *top = by_pixel + first_cell_pixel(&grid) * SAT_TEN;
        const float *bottom = top + grid.pitch * SAT_TEN;
        for (int at = 0; at < cell_count(&grid) * SAT_TEN; at += LANES, cells += QUAD * LANES) {
            Floats quads[QUAD] = {load(top + at)};
            quads[1] = load(top + at + SAT_TEN) - quads[0];
            quads[2] = load(bottom + at) - quads[0];
            quads[3] = load(bottom + at + SAT_TEN) - load(bottom + at) - quads[1];
            rows_to_columns(quads, QUAD, QUAD);
            store_vectors(cells, LANES, quads, QUAD);
        }
    }
}

/* Any position, even one that is not a number, lands in a cell. Far ones hold only zeros. */
INLINE Floats split_position(Floats position, int size, Floats *fraction)
{
    position = smaller(larger(position, splat(0)), splat((float)(size + SAT_REACH)));
    Floats whole = __builtin_convertvector(__builtin_convertvector(position, Ints), Floats);
    *fraction = position - whole;
    return whole;
}

INLINE void find_footprints(const SatGrid *grid, const float *offsets, int slot, int tap,
                            Footprints *restrict footprints)
{
    offsets += sat_offsets_at(slot) + 2 * tap * SAT_BLOCK;
    int row = tap / SAT_SIDE, column = tap % SAT_SIDE;
    Floats y = load(grid->slot_y + slot) + (float)row + load(offsets);
    Floats x = load(grid->slot_x + slot) + (float)column + load(offsets + SAT_BLOCK);
    Floats powers[QUAD] = {splat(1)};
    y = split_position(y, grid->height, &powers[2]);
    x = split_position(x, grid->width, &powers[1]);
    powers[3] = powers[1] * powers[2];
    rows_to_columns(powers, QUAD, QUAD);
    store_vectors((float *)footprints->powers, LANES, powers, QUAD);
    Floats place = (y * (float)grid->pitch + x) * (float)(CELL * sizeof(float));
    Ints cell = __builtin_convertvector(place, Ints);
    memcpy(footprints->cell, &cell, sizeof cell);
}

INLINE float *cell_at(const float *cells, uint32_t bytes)
{
    return (float *)((const char *)cells + bytes);
}

INLINE Floats pair_sums(Floats first, Floats second)
{
    return even_lanes(first, second) + odd_lanes(first, second);
}

/* From a cell for each lane to a vector for each bin, of the sums of its quads. */
INLINE void sum_quads(const float *cells, Floats bins[SAT_TEN])
{
    UNROLLED
    for (int i = 0; i < SAT_TEN; i++) {
        Floats quads[QUAD];
        load_vectors(quads, QUAD, cells + i * QUAD * LANES, LANES);
        bins[i] = pair_sums(pair_sums(quads[0], quads[1]), pair_sums(quads[2], quads[3]));
    }
    rows_to_columns(bins, SAT_TEN, LANES);
}

INLINE void sum_taps(const Weights *weights, const float *cells, const Footprints *footprints,
                     int first, float totals[LANES][CELL])
{
    Cell sums[ABREAST];
    UNROLLED
    for (int i = 0; i < ABREAST; i++)
        sums[i] = (Cell){0};
    for (int tap = 0; tap < SAT_TAPS; tap++) {
        Cell weight = cell_load(weights->taps[tap]);
        UNROLLED
        for (int i = 0; i < ABREAST; i++) {
            Cell terms = cell_product(cell_load(cell_at(cells, footprints[tap].cell[first + i])),
                                      cell_repeat(&footprints[tap].powers[first + i]));
            sums[i] = cell_add_product(sums[i], terms, weight);
        }
    }
    UNROLLED
    for (int i = 0; i < ABREAST; i++)
        cell_store(totals[first + i], sums[i]);
}

INLINE void deform(const Weights *weights, const SatGrid *grid, const float *cells,
                   const Footprints *footprints, int slot, float *deformed)
{
    _Alignas(Floats) float totals[LANES][CELL];
    for (int first = 0; first < LANES; first += ABREAST)
        sum_taps(weights, cells, footprints, first, totals);
    Floats bins[SAT_TEN], filled = load(grid->slots.filled + slot);
    sum_quads((const float *)totals, bins);
    UNROLLED
    for (int bin = 0; bin < SAT_TEN; bin++)
        bins[bin] = larger(splat(0), bins[bin] + weights->bias[bin]) * filled;
    store_vectors(deformed + slot, grid->slots.count, bins, SAT_TEN);
}

static void forward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    float *cells = plane->work;
    make_cells(plane, cells);
    for (int slot = 0; slot < grid.slots.count; slot += LANES) {
        Footprints footprints[SAT_TAPS];
        UNROLLED
        for (int tap = 0; tap < SAT_TAPS; tap++)
            find_footprints(&grid, plane->values.offsets, slot, tap, &footprints[tap]);
        for (int ten = 0; ten < grid.tens; ten++)
            deform((const Weights *)weights + ten, &grid, cells + ten * cell_floats(&grid),
                   footprints, slot,
                   plane->values.deformed + (size_t)ten * SAT_TEN * grid.slots.count);
    }
}

/* What the backward pass gathers for one ten of bins. */
typedef struct {
    const float *cells;
    float *cell_gradients;
    _Alignas(Floats) float tap_gradients[SAT_TAPS][CELL];
    Floats bias_gradients[SAT_TEN];
} Gathered;

/* The gradient before the ReLU: a cell for each lane, in which each bin's fills its quad. */
INLINE void spread_gradient(const SatPlane *plane, size_t at, Gathered *gathered, float *cells)
{
    Floats bins[SAT_TEN];
    UNROLLED
    for (int bin = 0; bin < SAT_TEN; bin++, at += plane->grid->slots.count) {
        Ints passed = load(plane->values.deformed + at) > 0;
        bins[bin] = choose(passed, load(plane->gradients.deformed + at), splat(0));
        gathered->bias_gradients[bin] += bins[bin];
    }
    columns_to_rows(bins, SAT_TEN, LANES);
    UNROLLED
    for (int i = 0; i < SAT_TEN; i++) {
        Floats quads[QUAD] = {bins[i], bins[i], bins[i], bins[i]};
        rows_to_columns(quads, QUAD, QUAD);
        store_vectors(cells + i * QUAD * LANES, LANES, quads, QUAD);
    }
}

INLINE void revisit_tap(const Weights *weights, const Footprints *footprints, int tap,
                        float gradients[LANES][CELL], Gathered *gathered, Quad *power_gradients)
{
    const float *cells = gathered->cells;
    float *cell_gradients = gathered->cell_gradients;
    Cell weight = cell_load(weights->taps[tap]);
    Cell weight_gradient = cell_load(gathered->tap_gradients[tap]);
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t place = footprints->cell[lane];
        Cell gradient = cell_load(gradients[lane]);
        Cell powers = cell_repeat(&footprints->powers[lane]);
        Cell seen = cell_product(gradient, cell_load(cell_at(cells, place)));
        weight_gradient = cell_add_product(weight_gradient, seen, powers);
        power_gradients[lane] += cell_total(cell_product(seen, weight));
        float *to = cell_at(cell_gradients, place);
        cell_store(to, cell_add_product(cell_load(to), cell_product(gradient, weight), powers));
    }
    cell_store(gathered->tap_gradients[tap], weight_gradient);
}

INLINE void store_offset_gradients(const Footprints *footprints, const Quad *power_gradients,
                                   float *to)
{
    Floats powers[QUAD], gradients[QUAD];
    load_vectors(powers, QUAD, (const float *)footprints->powers, LANES);
    load_vectors(gradients, QUAD, (const float *)power_gradients, LANES);
    columns_to_rows(powers, QUAD, QUAD);
    columns_to_rows(gradients, QUAD, QUAD);
    store(to, gradients[2] + gradients[3] * powers[1]);
    store(to + SAT_BLOCK, gradients[1] + gradients[3] * powers[2]);
}

static void revisit(const Weights *weights, const SatPlane *plane, int slot, Gathered *gathered)
{
    const SatGrid grid = *plane->grid;
    Footprints footprints[SAT_TAPS];
    _Alignas(Floats) Quad power_gradients[SAT_TAPS][LANES] = {0};
    UNROLLED
    for (int tap = 0; tap < SAT_TAPS; tap++)
        find_footprints(&grid, plane->values.offsets, slot, tap, &footprints[tap]);
    for (int ten = 0; ten < grid.tens; ten++) {
        _Alignas(Floats) float gradients[LANES][CELL];
        spread_gradient(plane, (size_t)ten * SAT_TEN * grid.slots.count + slot, &gathered[ten],
                        (float *)gradients);
        for (int tap = 0; tap < SAT_TAPS; tap++)
            revisit_tap(&weights[ten], &footprints[tap], tap, gradients, &gathered[ten],
                        power_gradients[tap]);
    }
    float *offsets = plane->gradients.offsets + sat_offsets_at(slot);
    for (int tap = 0; tap < SAT_TAPS; tap++)
        store_offset_gradients(&footprints[tap], power_gradients[tap],
                               offsets + 2 * tap * SAT_BLOCK);
}

static void add_parameter_gradients(const SatPlane *plane, const Gathered *gathered)
{
    for (int bin = 0; bin < plane->grid->bins; bin++) {
        const Gathered *ten = &gathered[bin / SAT_TEN];
        plane->sums.bias[SAT_DEFORM][bin] += lane_sum(ten->bias_gradients[bin % SAT_TEN]);
        for (int tap = 0; tap < SAT_TAPS; tap++) {
            const float *quad = &ten->tap_gradients[tap][bin % SAT_TEN * QUAD];
            plane->sums.weight[SAT_DEFORM][bin * SAT_TAPS + tap] +=
                (quad[0] + quad[1]) + (quad[2] + quad[3]);
        }
    }
}

/* The reverse of make_cells(), for ten images' pixels but not their margins. */
static void unmake_cells(const SatGrid *grid, const float *cells, float *corners, float *images)
{
    int count = cell_count(grid) * SAT_TEN;
    for (int at = 0; at < count; at += LANES) {
        Floats quads[QUAD];
        load_vectors(quads, QUAD, cells + (size_t)at * QUAD, LANES);
        columns_to_rows(quads, QUAD, QUAD);
        quads[1] -= quads[3];
        quads[0] -= quads[1] + quads[2];
        quads[2] -= quads[3];
        store_vectors(corners + at, count, quads, QUAD);
    }
    const float *own = corners + (grid->origin - first_cell_pixel(grid)) * SAT_TEN;
    const float *left = own + count - SAT_TEN;
    const float *above = own + 2 * (size_t)count - grid->pitch * SAT_TEN;
    const float *above_left = above + count - SAT_TEN;
    for (int pixel = 0; pixel < grid->padded.count; pixel += LANES) {
        Floats bins[SAT_TEN];
        UNROLLED
        for (int i = 0; i < SAT_TEN; i++) {
            int at = pixel * SAT_TEN + i * LANES;
            bins[i] = load(own + at) + load(left + at) + load(above + at) + load(above_left + at);
        }
        rows_to_columns(bins, SAT_TEN, LANES);
        store_vectors(images + grid->origin + pixel, grid->area, bins, SAT_TEN);
    }
}

static void backward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    float *cell_gradients = plane->work;
    float *cells = cell_gradients + grid.tens * cell_floats(&grid);
    make_cells(plane, cells);
    memset(cell_gradients, 0, sizeof(float) * grid.tens * cell_floats(&grid));
    Gathered gathered[SAT_MAX_BINS / SAT_TEN];
    for (int ten = 0; ten < grid.tens; ten++)
        gathered[ten] = (Gathered){.cells = cells + ten * cell_floats(&grid),
                                   .cell_gradients = cell_gradients + ten * cell_floats(&grid)};

    for (int slot = 0; slot < grid.slots.count; slot += LANES)
        revisit(weights, plane, slot, gathered);

    add_parameter_gradients(plane, gathered);
    for (int ten = 0; ten < grid.tens; ten++)
        unmake_cells(&grid, gathered[ten].cell_gradients, cells,
                     plane->gradients.readout + (size_t)ten * SAT_TEN * grid.area);
}

const SatStage KERNELS(sat_deform) = {bytes, prepare, forward, backward};
