/* Each product is made in tiles that stay in registers: a few rows by a few vectors. */
#include "nn/kernels/products.h"

#include "nn/kernels/activation.h"
#include "nn/kernels/bfloat.h"
#include "nn/kernels/int8.h"
#include "nn/tensor.h"

enum {
    MOST_VECTORS = LANES == 16 ? 4 : 2,
    MOST_ROWS = 8,
    TILE_COLUMNS = MOST_VECTORS * LANES,
    PANEL_TILES = PANEL / TILE_COLUMNS,
    /* Turns of the innermost loop for each step of a scout: as much work at any vector width. */
    SCOUTED_STEPS = PANEL_TILES,
    ROW_AHEAD = 512, /* floats */
    BURST = 8,
    /* Fewer weights than this stay in the cache while the rows pass. */
    CACHED_FLOATS = 1 << 14,
    /* A panel larger than this has no room beside it there for the next. */
    FORESEEN_FLOATS = 5 << 14,
};

typedef struct {
    int rows, vectors;
    Element factors;
} Shape;

typedef Floats Sums[MOST_ROWS][MOST_VECTORS];

#define FOR_TILE(shape)                                                                            \
    UNROLLED                                                                                       \
    for (int i = 0; i < (shape).rows; i++)                                                         \
        UNROLLED                                                                                   \
    for (ptrdiff_t v = 0; v < (shape).vectors; v++)

/* Calls work(shape, ...) with the constant shape that suits so many columns. */
#define WITH_SHAPE(columns, factors, work, ...)                                                    \
    if ((columns) > TILE_COLUMNS - LANES)                                                          \
        work((Shape){TILE_ROWS, MOST_VECTORS, factors}, __VA_ARGS__);                              \
    else if (MOST_VECTORS > 2 && (columns) > 2 * LANES)                                            \
        work((Shape){MOST_ROWS, MOST_VECTORS - 1, factors}, __VA_ARGS__);                          \
    else if (MOST_VECTORS > 2 && (columns) > LANES)                                                \
        work((Shape){MOST_ROWS, 2, factors}, __VA_ARGS__);                                         \
    else                                                                                           \
        work((Shape){MOST_ROWS, 1, factors}, __VA_ARGS__)

INLINE size_t row_at(Spacing spacing, size_t row)
{
    return spacing.offsets ? spacing.offsets[row] : row * spacing.pitch;
}

INLINE void add_outer_product(Shape shape, const float *const *factors, size_t at,
                              const float *line, Sums sums)
{
    Floats vectors[MOST_VECTORS];
    UNROLLED
    for (ptrdiff_t v = 0; v < shape.vectors; v++)
        vectors[v] = load(line + v * LANES);
    FOR_TILE (shape)
        sums[i][v] = shape.factors == ELEMENT_INT8
                         ? add_quad_products(sums[i][v], factors[i] + at, vectors[v])
                     : shape.factors == ELEMENT_BFLOAT16
                         ? add_pair_products(sums[i][v], factors[i] + at, vectors[v])
                         : sums[i][v] + factors[i][at] * vectors[v];
}

/* Kept out of the innermost loop, which has no registers to spare. */
INLINE void send_burst(Scout scouts[2])
{
    for (int i = 0; i < 2; i++) {
        Scout scout = scouts[i];
        if (!scout.pace)
            continue;
        UNROLLED
        for (int step = 0; step < BURST; step++)
            scout_step(&scout);
        scouts[i].place = scout.place;
    }
}

/* The columns of one tile, with the rows that it passes over. */
typedef struct {
    const float *weights;
    size_t width; /* of their panel */
    int first, count;
    size_t first_row, end_row;
} Stripe;

INLINE int lanes_of(Shape shape, Stripe stripe, ptrdiff_t vector)
{
    return vector + 1 < shape.vectors ? LANES : stripe.count - (int)vector * LANES;
}

/* A row may come twice: all addends are read before any result is written. */
INLINE void finish_tile(Shape shape, const Weighing *product, Stripe stripe, size_t row, Sums sums)
{
    const Epilogue *epilogue = &product->finish.epilogue;
    const float *addend = product->finish.addend;
    float *result = product->result;
    size_t at[MOST_ROWS];
    UNROLLED
    for (int i = 0; i < shape.rows; i++)
        at[i] = row_at(product->spacing, MIN(row + i, stripe.end_row - 1)) + stripe.first;
    if (shape.factors == ELEMENT_INT8)
        FOR_TILE (shape)
            sums[i][v] = __builtin_convertvector((Ints)sums[i][v], Floats);
    if (epilogue->scale || epilogue->shift) {
        UNROLLED
        for (int v = 0; v < shape.vectors; v++) {
            int lanes = lanes_of(shape, stripe, v);
            Floats scale = load_or(epilogue->scale, stripe.first + v * LANES, lanes, 1);
            Floats shift = load_or(epilogue->shift, stripe.first + v * LANES, lanes, 0);
            UNROLLED
            for (int i = 0; i < shape.rows; i++)
                sums[i][v] = sums[i][v] * scale + shift;
        }
    }
    if (epilogue->activation && is_hinge(epilogue->activation))
        FOR_TILE (shape)
            sums[i][v] = hinged(leak_of(epilogue->activation), sums[i][v]);
    if (addend)
        FOR_TILE (shape)
            sums[i][v] += load_some(addend + at[i] + v * LANES, lanes_of(shape, stripe, v));
    if (product->finish.after)
        FOR_TILE (shape)
            sums[i][v] = hinged(leak_of(product->finish.after), sums[i][v]);
    FOR_TILE (shape)
        store_some(result + at[i] + v * LANES, sums[i][v], lanes_of(shape, stripe, v));
}

INLINE void weigh_stripe(Shape shape, const Weighing *product, Stripe stripe, Scout scouts[2])
{
    const Patches *patches = &product->patches;
    for (size_t row = stripe.first_row; row < stripe.end_row; row += shape.rows) {
        Sums sums;
        FOR_TILE (shape)
            sums[i][v] = splat(0);
        const float *factors[MOST_ROWS];
        UNROLLED
        for (int i = 0; i < shape.rows; i++)
            factors[i] =
                patches->values + row_at(patches->spacing, MIN(row + i, stripe.end_row - 1));
        const float *line = stripe.weights;
        for (size_t run = 0; run < patches->runs; run++)
            for (size_t at = run * patches->run_pitch, end = at + patches->depth; at < end;) {
                size_t pause = MIN(at + (size_t)BURST * SCOUTED_STEPS, end);
                send_burst(scouts);
                for (; at < pause; at++, line += stripe.width) {
                    __asm__("" : "+r"(at)); /* or GCC keeps the rows' distances, on the stack */
                    add_outer_product(shape, factors, at, line, sums);
                }
            }
        finish_tile(shape, product, stripe, row, sums);
    }
}

/* Smooth activations are too long to be unrolled with a tile. Rows that touch make one run. */
static void activate_rows(const Weighing *product, size_t row, size_t end_row)
{
    while (row < end_row) {
        size_t start = row_at(product->spacing, row), end = start;
        for (; row < end_row && row_at(product->spacing, row) == end; row++)
            end += product->columns;
        activate_run(product->finish.epilogue.activation, (ptrdiff_t)(end - start),
                     product->result + start);
    }
}

INLINE Stripe stripe_at(const float *panels, size_t depth, int columns, int first)
{
    size_t panel = (size_t)first / PANEL;
    return (Stripe){panels + panel * PANEL * depth + first % PANEL, panel_width(columns, panel),
                    first, .count = MIN(columns - first, TILE_COLUMNS)};
}

/* A lone row, as a linear layer has, reads each weight once. So it reads a whole panel in order. */
INLINE void weigh_row(Element factors, const Weighing *product, int first)
{
    const Shape shape = {.rows = 1, .vectors = MOST_VECTORS, .factors = factors};
    const Patches *patches = &product->patches;
    const float *row = patches->values + row_at(patches->spacing, 0);
    const float *line = product->panels + first * patches->runs * patches->depth;
    Sums sums[PANEL_TILES];
    UNROLLED
    for (int tile = 0; tile < PANEL_TILES; tile++)
        FOR_TILE (shape)
            sums[tile][i][v] = splat(0);
    for (size_t run = 0; run < patches->runs; run++)
        for (size_t at = 0; at < patches->depth; at++) {
            UNROLLED
            for (int tile = 0; tile < PANEL_TILES; tile++, line += TILE_COLUMNS) {
                prefetch(line, ROW_AHEAD);
                add_outer_product(shape, &row, run * patches->run_pitch + at, line, sums[tile]);
            }
        }
    UNROLLED
    for (int tile = 0; tile < PANEL_TILES; tile++) {
        Stripe stripe = {.first = first + tile * TILE_COLUMNS, .count = TILE_COLUMNS, .end_row = 1};
        finish_tile(shape, product, stripe, 0, sums[tile]);
    }
}

/* Roughly how often the innermost loop runs, and rather too few. */
static void send_scouts(const Foresight next[2], const Patches *patches, int columns,
                        Scout scouts[2])
{
    size_t steps =
        patches->rows * patches->runs * patches->depth * panel_count(columns) / MOST_ROWS;
    for (int i = 0; i < 2; i++)
        scouts[i] = scout_for(next[i], steps, patches->values);
}

INLINE void weigh_as(Element factors, const Weighing *product)
{
    Weighing local = *product;
    size_t rows = local.patches.rows;
    size_t depth = local.patches.runs * local.patches.depth;
    bool by_rows = local.columns > TILE_COLUMNS && depth * local.columns <= CACHED_FLOATS;
    size_t step = by_rows ? PRODUCT_ROWS : rows;
    Scout scouts[2];
    send_scouts(local.next, &local.patches, local.columns, scouts);
    for (size_t row = 0; row < rows; row += step) {
        int first = 0;
        for (; rows == 1 && first + PANEL <= local.columns; first += PANEL)
            weigh_row(factors, product, first);
        for (; first < local.columns; first += TILE_COLUMNS) {
            Stripe stripe = stripe_at(local.panels, depth, local.columns, first);
            stripe.first_row = row;
            stripe.end_row = MIN(row + step, rows);
            size_t floats = depth * stripe.width;
            if (!local.next->start && !by_rows && first % PANEL == 0 && floats <= FORESEEN_FLOATS)
                scouts[0] = scout_for((Foresight){stripe.weights + floats, floats},
                                      rows * depth / TILE_ROWS, NULL);
            WITH_SHAPE(stripe.count, factors, weigh_stripe, &local, stripe, scouts);
        }
        if (!is_hinge(local.finish.epilogue.activation))
            activate_rows(product, row, MIN(row + step, rows));
    }
}

static void weigh(const Weighing *product)
{
    if (HAS_BFLOAT16 && product->bfloat16)
        weigh_as(ELEMENT_BFLOAT16, product);
    else
        weigh_as(ELEMENT_FLOAT32, product);
}

static void weigh_int8(const Weighing *product)
{
    weigh_as(ELEMENT_INT8, product);
}

/* A tile's rows are successive floats of each patch, from `at` in one run. */
INLINE void correlate_tile(Shape shape, const Correlation *product, Stripe stripe, size_t run,
                           size_t at, Scout scouts[2])
{
    const Patches *patches = &product->patches;
    const float *values = patches->values + run * patches->run_pitch + at;
    Sums sums;
    FOR_TILE (shape)
        sums[i][v] = splat(0);
    for (size_t row = 0; row < patches->rows;) {
        size_t pause = MIN(row + (size_t)BURST * SCOUTED_STEPS, patches->rows);
        send_burst(scouts);
        for (; row < pause; row++) {
            const float *patch = values + row_at(patches->spacing, row);
            __asm__("" : "+r"(patch)); /* or GCC spends a register on each of its floats */
            const float *factors[MOST_ROWS];
            UNROLLED
            for (int i = 0; i < shape.rows; i++)
                factors[i] = patch + i;
            add_outer_product(shape, factors, 0,
                              product->gradient + row_at(product->spacing, row) + stripe.first,
                              sums);
        }
    }
    float *lines = (float *)stripe.weights + (run * patches->depth + at) * stripe.width;
    FOR_TILE (shape)
        if (at + i < patches->depth) {
            float *to = lines + i * stripe.width + v * LANES;
            int lanes = lanes_of(shape, stripe, v);
            store_some(to, product->accumulate ? load_some(to, lanes) + sums[i][v] : sums[i][v],
                       lanes);
        }
}

INLINE void correlate_stripe(Shape shape, const Correlation *product, Stripe stripe,
                             Scout scouts[2])
{
    for (size_t run = 0; run < product->patches.runs; run++)
        for (size_t at = 0; at < product->patches.depth; at += shape.rows)
            correlate_tile(shape, product, stripe, run, at, scouts);
}

/* Half as many rows, `pitch` apart. An odd last one is paired with zeros. */
static Patches pair_rows(Patches from, float *to, size_t pitch)
{
    for (size_t row = 0; row < from.rows; row += 2) {
        const float *first = from.values + row_at(from.spacing, row);
        const float *second =
            row + 1 < from.rows ? from.values + row_at(from.spacing, row + 1) : NULL;
        for (size_t run = 0; run < from.runs; run++)
            for (size_t at = 0, place = run * from.run_pitch; at < from.depth;
                 at += LANES, place += LANES)
                store(to + row / 2 * pitch + run * from.depth + at,
                      paired(load(first + place), second ? load(second + place) : splat(0)));
    }
    return (Patches){to,        DIVIDE_UP(from.rows, 2), {.pitch = pitch}, from.depth, from.runs,
                     from.depth};
}

static void round_panels(size_t rows, int columns, float *panels)
{
    for (size_t panel = 0; panel < panel_count(columns); panel++) {
        size_t width = panel_width(columns, panel);
        pair_rows(plain_patches(panels + panel * PANEL * rows, rows, width, width),
                  panels + panel * PANEL * rows / 2, width);
    }
}

static void pair_operands(Correlation *product)
{
    Patches patches = product->patches;
    size_t depth = patches.runs * patches.depth;
    size_t columns = (size_t)product->columns;
    Patches gradient = {product->gradient, patches.rows, product->spacing, columns, .runs = 1};
    product->patches = pair_rows(patches, product->pairs, pair_pitch(depth));
    gradient =
        pair_rows(gradient, product->pairs + pair_floats(patches.rows, depth), pair_pitch(columns));
    product->gradient = gradient.values;
    product->spacing = gradient.spacing;
}

static void correlate(const Correlation *product)
{
    Correlation local = *product;
    if (HAS_BFLOAT16 && local.pairs)
        pair_operands(&local);
    size_t depth = local.patches.runs * local.patches.depth;
    Scout scouts[2];
    send_scouts(local.next, &local.patches, local.columns, scouts);
    for (int first = 0; first < local.columns; first += TILE_COLUMNS) {
        Stripe stripe = stripe_at(local.panels, depth, local.columns, first);
        if (HAS_BFLOAT16 && local.pairs)
            WITH_SHAPE(stripe.count, ELEMENT_BFLOAT16, correlate_stripe, &local, stripe, scouts);
        else
            WITH_SHAPE(stripe.count, ELEMENT_FLOAT32, correlate_stripe, &local, stripe, scouts);
    }
}

const ProductKernels KERNELS(products) = {weigh, correlate, weigh_int8, round_panels};
