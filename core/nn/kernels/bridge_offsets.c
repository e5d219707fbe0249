/*
 * The offsets: a 5x5 convolution from each bin's image to its share of the 50 offsets. Down the
 * rows it is Winograd's F(4, 5), which gives a tile's four pixels for eight products, not twenty:
 * rows and weights are evaluated at eight points, convolved along x, and interpolated.
 */
#include "base/numbers.h"
#include "nn/kernels/bridge_lanes.h"
#include "nn/kernels/bridge_plane.h"

enum {
    POINTS = SAT_TILE_ROWS + SAT_SIDE - 1,       /* 0, 1, -1, 2, -2, 1/2, -1/2 and infinity */
    SET = 5,                                     /* offsets of one bin that are found together */
    SET_QUADS = DIVIDE_UP(SET * SAT_SIDE, QUAD), /* that hold its weights at one point */
    ABREAST = 2,        /* vectors of tiles that share the loads of weights */
    MARGIN = SAT_BLOCK, /* around a line of tiles, for loads shifted along x */
};

/* The three matrices known as B transposed, G and A transposed. */
static const float from_rows[POINTS][POINTS] = {
    {1, 0, -5.25F, 0, 5.25F, 0, -1, 0},        {0, 1, 1, -4.25F, -4.25F, 1, 1, 0},
    {0, -1, 1, 4.25F, -4.25F, -1, 1, 0},       {0, 0.5F, 0.25F, -2.5F, -1.25F, 2, 1, 0},
    {0, -0.5F, 0.25F, 2.5F, -1.25F, -2, 1, 0}, {0, 2, 4, -2.5F, -5, 0.5F, 1, 0},
    {0, -2, 4, 2.5F, -5, -0.5F, 1, 0},         {0, -1, 0, 5.25F, 0, -5.25F, 0, 1},
};

#define POWERS(first, x)                                                                           \
    {                                                                                              \
        (first), (first) * (x), (first) * (x) * (x), (first) * (x) * (x) * (x),                    \
            (first) * (x) * (x) * (x) * (x)                                                        \
    }
static const double from_weights[POINTS][SAT_SIDE] = {
    POWERS(1, 0),         POWERS(-2.0 / 9, 1),    POWERS(-2.0 / 9, -1),    POWERS(1.0 / 90, 2),
    POWERS(1.0 / 90, -2), POWERS(32.0 / 45, 0.5), POWERS(32.0 / 45, -0.5), {0, 0, 0, 0, 1},
};

static const float to_tile[SAT_TILE_ROWS][POINTS] = {
    {1, 1, 1, 1, 1, 1, 1, 0},
    {0, 1, -1, 2, -2, 0.5F, -0.5F, 0},
    {0, 1, 1, 4, 4, 0.25F, 0.25F, 0},
    {0, 1, -1, 8, -8, 0.125F, -0.125F, 1},
};

/* Offsets `first` to `first + count` of one bin. Weights beyond `count` are zero. */
typedef struct {
    int first, count;
    float weight[POINTS][SAT_SIDE][SET];
    float bias[SET];
} Set;

static int sets_in_bin(const SatGrid *grid)
{
    return DIVIDE_UP(SAT_OFFSETS / grid->bins, SET);
}

/* Floats from one line of tiles to the next. */
static size_t line_pitch(const SatGrid *grid)
{
    return (size_t)grid->tiles + MARGIN;
}

static SatStageBytes bytes(const SatGrid *grid)
{
    return (SatStageBytes){
        .weights = sizeof(Set) * grid->bins * sets_in_bin(grid),
        .forward_work = sizeof(float) * (MARGIN + POINTS * line_pitch(grid)),
        .backward_work =
            sizeof(float) * (MARGIN + ((2 + SET) * POINTS + SAT_SIDE) * line_pitch(grid)),
    };
}

static void prepare_set(const SatParameters *parameters, Set *set)
{
    for (int out = 0; out < set->count; out++) {
        const float *taps = parameters->weight[SAT_OFFSET] + (set->first + out) * SAT_TAPS;
        set->bias[out] = parameters->bias[SAT_OFFSET][set->first + out];
        for (int point = 0; point < POINTS; point++)
            for (int column = 0; column < SAT_SIDE; column++) {
                double sum = 0;
                for (int row = 0; row < SAT_SIDE; row++)
                    sum += from_weights[point][row] * taps[row * SAT_SIDE + column];
                set->weight[point][column][out] = (float)sum;
            }
    }
}

static void prepare(const SatGrid *grid, const SatParameters *parameters, void *weights)
{
    Set *set = weights;
    int share = SAT_OFFSETS / grid->bins;
    for (int bin = 0; bin < grid->bins; bin++)
        for (int done = 0; done < share; done += SET, set++) {
            *set = (Set){.first = bin * share + done, .count = MIN(SET, share - done)};
            prepare_set(parameters, set);
        }
}

/* Factors are constants, so those that are 0 or 1 cost nothing. */
INLINE Floats combine(const float *factors, int stride, const Floats *terms, int count)
{
    Floats sum = EMPTY_SUM;
    UNROLLED
    for (int i = 0; i < count; i++)
        if (factors[i * stride] != 0)
            sum += factors[i * stride] * terms[i];
    return sum;
}

/* The first of the padded image's rows that a band of tiles depends on. */
INLINE int band_start(const SatGrid *grid, int band)
{
    return grid->origin + (band * SAT_TILE_ROWS - SAT_REACH) * grid->pitch;
}

/* The product with `from_rows`, by way of the points' opposite pairs. */
INLINE void evaluate_tiles(const Floats rows[POINTS], Floats points[POINTS])
{
    const Floats even_rows[] = {rows[2], rows[4], rows[6]};
    const Floats odd_rows[] = {rows[1], rows[3], rows[5]};
    points[0] = combine(from_rows[0], 1, rows, POINTS);
    UNROLLED
    for (int point = 1; point < POINTS - 1; point += 2) {
        Floats even = combine(&from_rows[point][2], 2, even_rows, 3);
        Floats odd = combine(&from_rows[point][1], 2, odd_rows, 3);
        points[point] = even + odd;
        points[point + 1] = even - odd;
    }
    points[POINTS - 1] = combine(from_rows[POINTS - 1], 1, rows, POINTS);
}

/* Fills one line of tiles for each point. */
static void evaluate(const SatGrid *grid, const float *image, float *lines)
{
    size_t pitch = line_pitch(grid);
    Floats points[POINTS] = {0};
    for (int tile = grid->tiles - SAT_BLOCK; tile < grid->tiles + MARGIN; tile += LANES)
        store_vectors(lines + tile, pitch, points, POINTS);
    for (int band = 0; band < grid->bands; band++)
        for (int x = 0; x < grid->width; x += LANES) {
            Floats rows[POINTS];
            load_vectors(rows, POINTS, image + band_start(grid, band) + x, grid->pitch);
            evaluate_tiles(rows, points);
            store_vectors(lines + band * grid->width + x, pitch, points, POINTS);
        }
}

/* Clears the lanes of tiles at `x` for which a column of the kernel falls outside the plane. */
INLINE Floats within(const SatGrid *grid, Floats x, int column, Floats values)
{
    float shift = (float)(column - SAT_REACH);
    if (shift == 0)
        return values;
    return choose(shift < 0 ? x >= -shift : x < (float)grid->width - shift, values, splat(0));
}

INLINE Floats load_column(const SatGrid *grid, Floats x, int column, const float *line)
{
    return within(grid, x, column, load(line + column - SAT_REACH));
}

/* The convolutions along x at one point, for `abreast` vectors of tiles. */
INLINE void convolve(const float weight[SAT_SIDE][SET], const SatGrid *grid, const Floats *x,
                     const float *line, int abreast, Floats sums[SET][ABREAST])
{
    UNROLLED
    for (int step = 0; step < SAT_SIDE; step++) {
        int column = SAT_SIDE - 1 - step;
        UNROLLED
        for (int i = 0; i < abreast; i++) {
            Floats values = load_column(grid, x[i], column, line + i * LANES);
            UNROLLED
            for (int out = 0; out < SET; out++)
                sums[out][i] = weight[column][out] * values + (step ? sums[out][i] : EMPTY_SUM);
        }
    }
}

/* The product with `to_tile`, by way of the points' opposite pairs. */
INLINE void interpolate(const Floats points[POINTS], float bias, Floats rows[SAT_TILE_ROWS])
{
    Floats pairs[2][3]; /* sums, for the even rows, and differences */
    UNROLLED
    for (int i = 0; i < 3; i++) {
        pairs[0][i] = points[2 * i + 1] + points[2 * i + 2];
        pairs[1][i] = points[2 * i + 1] - points[2 * i + 2];
    }
    pairs[0][0] += bias; /* every row takes one of these two, once */
    pairs[1][0] += bias;
    UNROLLED
    for (int row = 0; row < SAT_TILE_ROWS; row++)
        rows[row] = combine(&to_tile[row][1], 2, pairs[row % 2], 3);
    rows[0] += points[0];
    rows[SAT_TILE_ROWS - 1] += points[POINTS - 1];
}

INLINE void find_offsets(const Set *set, const SatGrid *grid, const float *lines, int tile,
                         int abreast, float *restrict offsets)
{
    Floats x[ABREAST], products[ABREAST][SET][POINTS];
    for (int i = 0; i < abreast; i++)
        x[i] = load(grid->slot_x + sat_slot(tile + i * LANES, 0));
    for (int point = 0; point < POINTS; point++) {
        Floats sums[SET][ABREAST];
        convolve(set->weight[point], grid, x, lines + point * line_pitch(grid) + tile, abreast,
                 sums);
        UNROLLED
        for (int i = 0; i < abreast * SET; i++)
            products[i / SET][i % SET][point] = sums[i % SET][i / SET];
    }
    for (int i = 0; i < abreast; i++) {
        float *to =
            offsets + sat_offsets_at(sat_slot(tile + i * LANES, 0)) + set->first * SAT_BLOCK;
        for (int out = 0; out < set->count; out++) {
            Floats rows[SAT_TILE_ROWS];
            interpolate(products[i][out], set->bias[out], rows);
            store_vectors(to + out * SAT_BLOCK, SAT_OFFSETS * SAT_BLOCK, rows, SAT_TILE_ROWS);
        }
    }
}

static void forward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    const Set *set = weights;
    float *lines = (float *)plane->work + MARGIN;
    for (int bin = 0; bin < grid.bins; bin++) {
        evaluate(&grid, plane->values.readout + (size_t)bin * grid.area, lines);
        for (int i = 0; i < sets_in_bin(&grid); i++, set++) {
            int tile = 0;
            for (; tile + ABREAST * LANES <= grid.tiles; tile += ABREAST * LANES)
                find_offsets(set, &grid, lines, tile, ABREAST, plane->values.offsets);
            for (; tile < grid.tiles; tile += LANES)
                find_offsets(set, &grid, lines, tile, 1, plane->values.offsets);
        }
    }
}

/* The backward pass's lines of tiles. */
typedef struct {
    float *points;            /* [POINTS] of the bin's image */
    float *point_gradients;   /* [POINTS] */
    float *product_gradients; /* [POINTS][SET] */
    float *by_column;         /* [SAT_SIDE]: one point's gradient, before its shift along x */
} Lines;

static void find_product_gradients(const Set *set, const SatPlane *plane, const Lines *lines)
{
    const SatGrid grid = *plane->grid;
    for (int out = 0; out < SET; out++) {
        Floats sum = {0};
        for (int tile = 0; tile < grid.tiles; tile += LANES) {
            Floats rows[SAT_TILE_ROWS] = {0}, points[POINTS];
            if (out < set->count)
                load_vectors(rows, SAT_TILE_ROWS,
                             plane->gradients.offsets + sat_offsets_at(sat_slot(tile, 0)) +
                                 (set->first + out) * SAT_BLOCK,
                             SAT_OFFSETS * SAT_BLOCK);
            UNROLLED
            for (int point = 0; point < POINTS; point++)
                points[point] =
                    combine((const float *)to_tile + point, POINTS, rows, SAT_TILE_ROWS);
            store_vectors(lines->product_gradients + out * line_pitch(&grid) + tile,
                          SET * line_pitch(&grid), points, POINTS);
            sum += points[1];
        }
        if (out < set->count)
            plane->sums.bias[SAT_OFFSET][set->first + out] += lane_sum(sum);
    }
}

/* Those of one point, as [SET][SAT_SIDE]. */
static void find_weight_gradients(const SatGrid *grid, const Lines *lines, int point,
                                  Quad gradients[SET_QUADS])
{
    size_t pitch = line_pitch(grid);
    const float *line = lines->points + point * pitch;
    const float *from = lines->product_gradients + point * SET * pitch;
    Floats sums[SET_QUADS * QUAD] = {0};
    for (int tile = 0; tile < grid->tiles; tile += LANES) {
        Floats x = load(grid->slot_x + sat_slot(tile, 0)), products[SET];
        load_vectors(products, SET, from + tile, pitch);
        UNROLLED
        for (int column = 0; column < SAT_SIDE; column++) {
            Floats values = load_column(grid, x, column, line + tile);
            UNROLLED
            for (int out = 0; out < SET; out++)
                sums[out * SAT_SIDE + column] += products[out] * values;
        }
    }
    UNROLLED
    for (int i = 0; i < SET_QUADS; i++)
        gradients[i] = lane_sums(sums + i * QUAD);
}

static void add_weight_gradients(const Set *set, const SatPlane *plane, const Lines *lines)
{
    Quad at_points[POINTS][SET_QUADS];
    for (int point = 0; point < POINTS; point++)
        find_weight_gradients(plane->grid, lines, point, at_points[point]);
    for (int row = 0; row < SAT_SIDE; row++) {
        Quad sums[SET_QUADS] = {0};
        for (int point = 0; point < POINTS; point++)
            for (int i = 0; i < SET_QUADS; i++)
                sums[i] += (float)from_weights[point][row] * at_points[point][i];
        float *gradient = plane->sums.weight[SAT_OFFSET] + set->first * SAT_TAPS + row * SAT_SIDE;
        for (int out = 0; out < set->count; out++)
            for (int column = 0; column < SAT_SIDE; column++)
                gradient[out * SAT_TAPS + column] += ((const float *)sums)[out * SAT_SIDE + column];
    }
}

static void find_point_gradients(const Set *set, const SatGrid *grid, const Lines *lines, int point)
{
    size_t pitch = line_pitch(grid);
    int tiles = grid->tiles;
    const float *from = lines->product_gradients + point * SET * pitch;
    float *restrict by_column = lines->by_column;
    for (int tile = 0; tile < tiles; tile += LANES) {
        Floats x = load(grid->slot_x + sat_slot(tile, 0)), products[SET];
        load_vectors(products, SET, from + tile, pitch);
        UNROLLED
        for (int column = 0; column < SAT_SIDE; column++) {
            Floats sum = EMPTY_SUM;
            UNROLLED
            for (int out = 0; out < SET; out++)
                sum += set->weight[point][column][out] * products[out];
            store(by_column + column * pitch + tile, within(grid, x, column, sum));
        }
    }
    float *to = lines->point_gradients + point * pitch;
    for (int tile = 0; tile < tiles; tile += LANES) {
        Floats sum = EMPTY_SUM;
        UNROLLED
        for (int column = 0; column < SAT_SIDE; column++)
            sum += load(by_column + column * pitch + tile - (column - SAT_REACH));
        store(to + tile, sum);
    }
}

static void add_image_gradient(const SatGrid *grid, const float *lines, float *restrict gradient)
{
    for (int band = 0; band < grid->bands; band++)
        for (int x = 0; x < grid->width; x += LANES) {
            Floats points[POINTS], rows[POINTS];
            float *to = gradient + band_start(grid, band) + x;
            load_vectors(points, POINTS, lines + band * grid->width + x, line_pitch(grid));
            load_vectors(rows, POINTS, to, grid->pitch);
            UNROLLED
            for (int row = 0; row < POINTS; row++)
                store_some(to + row * grid->pitch,
                           rows[row] +
                               combine((const float *)from_rows + row, POINTS, points, POINTS),
                           grid->width - x);
        }
}

static void backward(const void *weights, const SatPlane *plane)
{
    const SatGrid grid = *plane->grid;
    const Set *set = weights;
    size_t pitch = line_pitch(&grid);
    Lines lines = {.by_column = (float *)plane->work + MARGIN};
    lines.points = lines.by_column + SAT_SIDE * pitch;
    lines.point_gradients = lines.points + POINTS * pitch;
    lines.product_gradients = lines.point_gradients + POINTS * pitch;
    memset(plane->work, 0, sizeof(float) * (MARGIN + SAT_SIDE * pitch));

    for (int bin = 0; bin < grid.bins; bin++) {
        size_t image = (size_t)bin * grid.area;
        evaluate(&grid, plane->values.readout + image, lines.points);
        for (int i = 0; i < sets_in_bin(&grid); i++, set++) {
            find_product_gradients(set, plane, &lines);
            add_weight_gradients(set, plane, &lines);
            for (int point = 0; point < POINTS; point++)
                find_point_gradients(set, &grid, &lines, point);
            add_image_gradient(&grid, lines.point_gradients, plane->gradients.readout + image);
        }
    }
}

const SatStage KERNELS(sat_offsets) = {bytes, prepare, forward, backward};
