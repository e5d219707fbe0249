/*
 * The deformable convolution and its ReLU. All bins share a tap's offset, so the plane is first
 * recast as cells; one tap of one pixel then samples ten bins from one place in memory.
 */
#include "nn/kernels/bridge_cell.h"
#include "nn/kernels/bridge_taps.h"

enum {
    ABREAST = LANES / 4, /* pixels whose sums fit the registers */
};

/* For one ten of bins. */
typedef struct {
    Terms taps[SAT_TAPS]; /* each term has its bin's weight */
    float bias[SAT_TEN];
} Weights;

/* Where one tap falls for a vector of pixels. */
typedef struct {
    _Alignas(Floats) Quad powers[LANES]; /* of the position inside the cell; see quad_of() */
    uint32_t cell[LANES];                /* in bytes from the first */
} Footprints;

static size_t cell_count(const SatGrid *grid)
{
    return ROUND_UP((size_t)grid->padded.count + (SAT_REACH + 1) * grid->pitch + 1, SAT_BLOCK);
}

static SatStageBytes bytes(const SatGrid *grid)
{
    size_t cells = sizeof(Cell) * grid->tens * cell_count(grid);
    return (SatStageBytes){sizeof(Weights) * grid->tens, cells, 2 * cells};
}

static void prepare(const SatGrid *grid, const SatParameters *parameters, void *memory)
{
    Weights *weights = memory;
    for (int bin = 0; bin < grid->bins; bin++)
        weights[bin / SAT_TEN].bias[bin % SAT_TEN] = parameters->bias[SAT_DEFORM][bin];
    for (int i = 0; i < grid->tens * TERMS; i++) {
        int ten = i / TERMS, term = i % TERMS, bin = ten * SAT_TEN + term_bin(term);
        for (int tap = 0; bin < grid->bins && tap < SAT_TAPS; tap++)
            ((float *)&weights[ten].taps[tap])[term] =
                parameters->weight[SAT_DEFORM][bin * SAT_TAPS + tap];
    }
}

/* Two bins fill two quads of a cell between them. This is the one with a bin's constant. */
INLINE int quad_start(int bin)
{
    return cell_place(bin, POWER_1) / QUAD * QUAD;
}

/* `images` is at the first bin's top left pixel of a vector of cells. */
INLINE void fill_cells(const float *images, size_t area, size_t pitch, Cell *cells)
{
    UNROLLED
    for (int bin = 0; bin < SAT_TEN; bin += 2) {
        Floats floats[CELL];
        UNROLLED
        for (int i = bin; i < bin + 2; i++, images += area) {
            Floats top = load(images), along_top = load(images + 1) - top;
            Floats bottom = load(images + pitch), along_bottom = load(images + pitch + 1) - bottom;
            floats[cell_place(i, POWER_1)] = top;
            floats[cell_place(i, POWER_X)] = along_top;
            floats[cell_place(i, POWER_Y)] = bottom - top;
            floats[cell_place(i, POWER_XY)] = along_bottom - along_top;
        }
        UNROLLED
        for (int i = bin; i < bin + 2; i++)
            scatter_quads((float *)cells + quad_start(i), CELL, floats + quad_start(i));
    }
}

/* Fills [tens][cell_count]. */
static void make_cells(const SatPlane *plane, Cell *cells)
{
    const SatGrid grid = *plane->grid;
    const float *images = plane->values.readout + grid.origin - cells_before_origin(&grid);
    for (int ten = 0; ten < grid.tens; ten++, images += (size_t)SAT_TEN * grid.area)
        for (size_t at = 0; at < cell_count(&grid); at += LANES, cells += LANES)
            fill_cells(images + at, grid.area, grid.pitch, cells);
}

static void find_footprints(const SatPlane *plane, int slot, Footprints footprints[SAT_TAPS])
{
    const TapFinder finder = tap_finder(plane, slot, sizeof(Cell));
    for (int row = 0; row < SAT_SIDE; row++) {
        UNROLLED
        for (int column = 0; column < SAT_SIDE; column++, footprints++) {
            Tap tap = find_tap(&finder, row, column);
            memcpy(footprints->cell, &tap.cell, sizeof tap.cell);
            Floats powers[QUAD] = {[POWER_1] = splat(1),
                                   [POWER_X] = tap.x,
                                   [POWER_Y] = tap.y,
                                   [POWER_XY] = tap.x * tap.y};
            transpose_quads(powers);
            store_vectors((float *)footprints->powers, LANES, powers, QUAD);
        }
    }
}

INLINE Cell *cell_at(const Cell *cells, uint32_t bytes)
{
    return (Cell *)((const char *)cells + bytes);
}

/* For ABREAST lanes from `first` on. */
OUT_OF_LINE void sum_taps(const Weights *weights, const Cell *cells, const Footprints *footprints,
                          size_t first, Terms *totals)
{
    Terms sums[ABREAST];
    EACH_IN (i, sums)
        sums[i] = (Terms){0};
    UNROLLED
    for (int tap = 0; tap < SAT_TAPS; tap++) {
        const uint32_t *places = footprints[tap].cell + first;
        const Quad *powers = footprints[tap].powers + quad_of(first);
        EACH_IN (i, sums) {
            Terms sample = cell_sample(cell_at(cells, places[i]), repeat_quad(powers + quad_of(i)));
            sums[i] = terms_add_product(sums[i], sample, weights->taps[tap]);
        }
    }
    EACH_IN (i, sums)
        totals[first + i] = sums[i];
}

INLINE void deform(const Weights *weights, const SatGrid *grid, const Cell *cells,
                   const Footprints *footprints, int slot, float *deformed)
{
    Terms totals[LANES];
    for (size_t first = 0; first < LANES; first += ABREAST)
        sum_taps(weights, cells, footprints, first, totals);
    Floats bins[SAT_TEN], terms[QUAD], filled = load(grid->slots.filled + slot);
    EACH_IN (bin, bins)
        bins[bin] = splat(weights->bias[bin]);
    UNROLLED
    for (int term = 0; term < TERMS; term++) {
        if (term % QUAD == 0)
            gather_quads(terms, (const float *)totals + term, TERMS);
        bins[term_bin(term)] += terms[term % QUAD];
    }
    EACH_IN (bin, bins)
        store(deformed + bin * grid->slots.count + slot, larger(splat(0), bins[bin]) * filled);
}

static void forward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    Cell *cells = plane->work;
    make_cells(plane, cells);
    for (int slot = 0; slot < grid.slots.count; slot += LANES) {
        Footprints footprints[SAT_TAPS];
        find_footprints(plane, slot, footprints);
        for (int ten = 0; ten < grid.tens; ten++)
            deform((const Weights *)weights + ten, &grid, cells + ten * cell_count(&grid),
                   footprints, slot,
                   plane->values.deformed + (size_t)ten * SAT_TEN * grid.slots.count);
    }
}

/* The backward pass of one ten of bins. */
typedef struct {
    const Weights *weights;
    const Cell *cells;
    Cell *cell_gradients;
    Floats bias_gradients[SAT_TEN];
    Terms tap_gradients[SAT_TAPS];
    Terms gradients[LANES]; /* of the pixels at hand, before the ReLU */
} Revisit;

static void find_pixel_gradients(const SatPlane *plane, size_t at, Revisit *ten)
{
    Floats bins[SAT_TEN], terms[QUAD];
    size_t slots = (size_t)plane->grid->slots.count;
    EACH_IN (bin, bins) {
        Ints passed = load(plane->values.deformed + bin * slots + at) > 0;
        bins[bin] = choose(passed, load(plane->gradients.deformed + bin * slots + at), splat(0));
        ten->bias_gradients[bin] += bins[bin];
    }
    UNROLLED
    for (int first = 0; first < TERMS; first += QUAD) {
        EACH_IN (i, terms)
            terms[i] = bins[term_bin(first + (int)i)];
        scatter_quads((float *)ten->gradients + first, TERMS, terms);
    }
}

OUT_OF_LINE void revisit_tap(Revisit *ten, int tap, const Footprints *footprints,
                             Quad *power_gradients)
{
    const Cell *cells = ten->cells;
    Cell *cell_gradients = ten->cell_gradients;
    Terms weight = ten->weights->taps[tap], weight_gradient = ten->tap_gradients[tap];
    EACH_IN (lane, ten->gradients) {
        uint32_t place = footprints->cell[lane];
        const Cell *cell = cell_at(cells, place);
        Floats powers = repeat_quad(&footprints->powers[quad_of(lane)]);
        Terms gradient = terms_product(ten->gradients[lane], weight);
        weight_gradient =
            terms_add_product(weight_gradient, ten->gradients[lane], cell_sample(cell, powers));
        power_gradients[quad_of(lane)] = cell_power_gradients(cell, gradient);
        cell_add_gradient(cell_at(cell_gradients, place), gradient, powers);
    }
    ten->tap_gradients[tap] = weight_gradient;
}

INLINE void store_offset_gradients(const Footprints *footprints, const Quad *power_gradients,
                                   bool adding, float *to)
{
    Floats powers[QUAD], gradients[QUAD];
    load_vectors(powers, QUAD, (const float *)footprints->powers, LANES);
    load_vectors(gradients, QUAD, (const float *)power_gradients, LANES);
    transpose_quads(powers);
    transpose_quads(gradients);
    Floats y = gradients[POWER_Y] + gradients[POWER_XY] * powers[POWER_X];
    Floats x = gradients[POWER_X] + gradients[POWER_XY] * powers[POWER_Y];
    store(to, adding ? load(to) + y : y);
    store(to + SAT_BLOCK, adding ? load(to + SAT_BLOCK) + x : x);
}

static void revisit_pixels(const SatPlane *plane, int slot, Revisit *tens)
{
    const SatGrid *grid = plane->grid;
    float *offsets = plane->gradients.offsets + sat_offsets_at(slot);
    Footprints footprints[SAT_TAPS];
    find_footprints(plane, slot, footprints);
    for (int ten = 0; ten < grid->tens; ten++) {
        _Alignas(Floats) Quad power_gradients[SAT_TAPS][LANES];
        find_pixel_gradients(plane, (size_t)ten * SAT_TEN * grid->slots.count + slot, &tens[ten]);
        for (int tap = 0; tap < SAT_TAPS; tap++)
            revisit_tap(&tens[ten], tap, &footprints[tap], power_gradients[tap]);
        for (int tap = 0; tap < SAT_TAPS; tap++)
            store_offset_gradients(&footprints[tap], power_gradients[tap], ten > 0,
                                   offsets + 2 * tap * SAT_BLOCK);
    }
}

static void add_parameter_gradients(const SatPlane *plane, const Revisit *ten, int first_bin)
{
    int bins = MIN(SAT_TEN, plane->grid->bins - first_bin);
    float *weights = plane->sums.weight[SAT_DEFORM] + first_bin * SAT_TAPS;
    for (int bin = 0; bin < bins; bin++)
        plane->sums.bias[SAT_DEFORM][first_bin + bin] += lane_sum(ten->bias_gradients[bin]);
    for (int tap = 0; tap < SAT_TAPS; tap++) {
        float terms[TERMS];
        memcpy(terms, &ten->tap_gradients[tap], sizeof terms);
        for (int term = 0; term < TERMS && term_bin(term) < bins; term++)
            weights[term_bin(term) * SAT_TAPS + tap] += terms[term];
    }
}

/* The reverse of fill_cells(). A bin has a row of `count` floats for each of the corners. */
INLINE void find_corner_gradients(const Cell *cells, float *corners, size_t count)
{
    UNROLLED
    for (int bin = 0; bin < SAT_TEN; bin += 2) {
        Floats floats[CELL];
        UNROLLED
        for (int i = bin; i < bin + 2; i++)
            gather_quads(floats + quad_start(i), (const float *)cells + quad_start(i), CELL);
        UNROLLED
        for (int i = bin; i < bin + 2; i++, corners += QUAD * count) {
            Floats bottom_right = floats[cell_place(i, POWER_XY)];
            Floats top_right = floats[cell_place(i, POWER_X)] - bottom_right;
            Floats bottom = floats[cell_place(i, POWER_Y)];
            Floats top_left = floats[cell_place(i, POWER_1)] - top_right - bottom;
            store_vectors(corners, count,
                          (Floats[]){top_left, top_right, bottom - bottom_right, bottom_right},
                          QUAD);
        }
    }
}

/* Sets ten images but for their margins. `corners` has room for as many cells. */
static void find_image_gradients(const SatGrid *grid, const Cell *cells, float *corners,
                                 float *images)
{
    size_t count = cell_count(grid);
    for (size_t at = 0; at < count; at += LANES)
        find_corner_gradients(cells + at, corners + at, count);
    for (size_t bin = 0; bin < SAT_TEN; bin++) {
        const float *own = corners + bin * QUAD * count + cells_before_origin(grid);
        const float *above = own + 2 * count - grid->pitch;
        float *image = images + bin * grid->area + grid->origin;
        for (int at = 0; at < grid->padded.count; at += LANES)
            store(image + at, load(own + at) + load(own + count - 1 + at) + load(above + at) +
                                  load(above + count - 1 + at));
    }
}

static void backward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    size_t count = cell_count(&grid);
    Cell *cells = plane->work, *cell_gradients = cells + grid.tens * count;
    make_cells(plane, cells);
    memset(cell_gradients, 0, sizeof(Cell) * grid.tens * count);
    Revisit tens[SAT_MAX_BINS / SAT_TEN];
    for (int ten = 0; ten < grid.tens; ten++)
        tens[ten] = (Revisit){.weights = (const Weights *)weights + ten,
                              .cells = cells + ten * count,
                              .cell_gradients = cell_gradients + ten * count};

    for (int slot = 0; slot < grid.slots.count; slot += LANES)
        revisit_pixels(plane, slot, tens);

    for (int ten = 0; ten < grid.tens; ten++) {
        add_parameter_gradients(plane, &tens[ten], ten * SAT_TEN);
        find_image_gradients(&grid, tens[ten].cell_gradients, (float *)cells,
                             plane->gradients.readout + (size_t)ten * SAT_TEN * grid.area);
    }
}

const SatStage KERNELS(sat_deform) = {bytes, prepare, forward, backward};
