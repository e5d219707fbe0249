/*
 * Attention across the bins, and their merging into one image. Let Z hold the bins' images as rows,
 * with a row of ones after them, and let Q, K and V hold weights with their biases as a last
 * column. The scores are then Q (Z Z') K', and with A their softmax and m the merging weights the
 * result is (V' A m)' Z. So the pixels are read just twice. The merging bias is left out: the
 * instance norm that follows would only remove it.
 */
#include "base/numbers.h"
#include "nn/kernels/bridge_lanes.h"
#include "nn/kernels/bridge_plane.h"

enum {
    ROW = ROUND_UP(SAT_MAX_BINS + 1, SAT_BLOCK),
    GRAM_BLOCK = LANES == 16 ? 4 : 3, /* a square of this many sums fits the registers */
};

/* Past `columns`, the last vector of each row holds zeros. */
typedef struct {
    int rows, columns;
    _Alignas(Floats) float at[SAT_MAX_BINS + 1][ROW];
} Matrix;

typedef struct {
    bool attends;
    Matrix query, key, key_turned, value;
    Matrix merge; /* one row */
} Weights;

/* One plane's matrices. Those of one row stand for the columns of the formulas above. */
typedef struct {
    Matrix query_gram; /* Q Z Z' */
    Matrix gram, attention, shares /* A m */, factors /* V' A m */;
    Matrix factor_gradients, share_gradients, score_gradients;
    Matrix turned, first, second; /* for passing use */
} Work;

static SatStageBytes bytes(const SatGrid *grid)
{
    (void)grid;
    return (SatStageBytes){sizeof(Weights), sizeof(Work), sizeof(Work)};
}

static void clear(Matrix *matrix, int rows, int columns)
{
    matrix->rows = rows;
    matrix->columns = columns;
    for (int row = 0; row < rows; row++)
        store(&matrix->at[row][(columns - 1) / LANES * LANES], splat(0));
}

static const Matrix *turn(const Matrix *matrix, Matrix *turned)
{
    clear(turned, matrix->columns, matrix->rows);
    for (int row = 0; row < matrix->rows; row++)
        for (int column = 0; column < matrix->columns; column++)
            turned->at[column][row] = matrix->at[row][column];
    return turned;
}

static const Matrix *multiply(const Matrix *left, const Matrix *right, Matrix *product)
{
    product->rows = left->rows;
    product->columns = right->columns;
    for (int row = 0; row < left->rows; row++)
        for (int column = 0; column < right->columns; column += LANES) {
            Floats sum = {0};
            for (int i = 0; i < left->columns; i++)
                sum += left->at[row][i] * load(&right->at[i][column]);
            store(&product->at[row][column], sum);
        }
    return product;
}

static void read_parameters(const SatParameters *parameters, SatConvolution which, int bins,
                            Matrix *matrix)
{
    clear(matrix, bins, bins + 1);
    for (int row = 0; row < bins; row++) {
        memcpy(matrix->at[row], parameters->weight[which] + row * bins, sizeof(float) * bins);
        matrix->at[row][bins] = parameters->bias[which][row];
    }
}

static void add_gradients(const SatPlane *plane, SatConvolution which, const Matrix *gradients)
{
    int bins = plane->grid->bins;
    for (int row = 0; row < gradients->rows; row++) {
        for (int column = 0; column < bins; column++)
            plane->sums.weight[which][row * bins + column] += gradients->at[row][column];
        if (which != SAT_MERGE)
            plane->sums.bias[which][row] += gradients->at[row][bins];
    }
}

static void prepare(const SatGrid *grid, const SatParameters *parameters, void *memory)
{
    Weights *weights = memory;
    clear(&weights->merge, 1, grid->bins);
    memcpy(weights->merge.at[0], parameters->weight[SAT_MERGE], sizeof(float) * grid->bins);
    weights->attends = parameters->weight[SAT_QUERY] != NULL;
    if (!weights->attends)
        return;
    read_parameters(parameters, SAT_QUERY, grid->bins, &weights->query);
    read_parameters(parameters, SAT_KEY, grid->bins, &weights->key);
    read_parameters(parameters, SAT_VALUE, grid->bins, &weights->value);
    turn(&weights->key, &weights->key_turned);
}

/* A row of Z; the ones for any number past the bins. */
INLINE const float *image(const SatPlane *plane, int row)
{
    const SatOrder *slots = &plane->grid->slots;
    return row < plane->grid->bins ? plane->values.deformed + (size_t)row * slots->count
                                   : slots->filled;
}

INLINE void find_gram_block(const SatPlane *plane, int top, int left, bool diagonal, Matrix *gram)
{
    const float *rows[GRAM_BLOCK], *columns[GRAM_BLOCK];
    for (int i = 0; i < GRAM_BLOCK; i++) {
        rows[i] = image(plane, top + i);
        columns[i] = diagonal ? rows[i] : image(plane, left + i);
    }
    Floats sums[GRAM_BLOCK * GRAM_BLOCK] = {0};
    for (int slot = 0; slot < plane->grid->slots.count; slot += LANES)
        EACH_IN (i, sums)
            sums[i] += load(rows[i / GRAM_BLOCK] + slot) * load(columns[i % GRAM_BLOCK] + slot);
    EACH_IN (i, sums) {
        int row = top + (int)i / GRAM_BLOCK, column = left + (int)i % GRAM_BLOCK;
        if (row < gram->rows && (!diagonal || i % GRAM_BLOCK <= i / GRAM_BLOCK))
            gram->at[row][column] = gram->at[column][row] = lane_sum(sums[i]);
    }
}

static void find_gram(const SatPlane *plane, Matrix *gram)
{
    int size = plane->grid->bins + 1;
    clear(gram, size, size);
    for (int top = 0; top < size; top += GRAM_BLOCK) {
        for (int left = 0; left < top; left += GRAM_BLOCK)
            find_gram_block(plane, top, left, false, gram);
        find_gram_block(plane, top, top, true, gram);
    }
}

/* Shares below e to the -40 become zero, which keeps denormals out of the backward pass. */
static void softmax(float *scores, int count)
{
    float most = scores[0];
    for (int i = 1; i < count; i++)
        most = MAX(most, scores[i]);
    Floats sum = {0};
    for (int i = 0; i < count; i += LANES) {
        Floats excess = load(scores + i) - most;
        Ints negligible = (excess < -40) | (lane_numbers() + i >= count);
        Floats powers = choose(negligible, splat(0), exponential(excess));
        store(scores + i, powers);
        sum += powers;
    }
    float scale = 1 / lane_sum(sum);
    for (int i = 0; i < count; i += LANES)
        store(scores + i, load(scores + i) * scale);
}

/* How much each bin counts in the merged image. */
static const float *find_factors(const Weights *weights, const SatPlane *plane)
{
    if (!weights->attends)
        return weights->merge.at[0];
    Work *work = plane->work;
    int bins = plane->grid->bins;
    find_gram(plane, &work->gram);
    multiply(&weights->query, &work->gram, &work->query_gram);
    multiply(&work->query_gram, &weights->key_turned, &work->attention);
    for (int row = 0; row < bins; row++)
        softmax(work->attention.at[row], bins);
    multiply(&weights->merge, turn(&work->attention, &work->turned), &work->shares);
    return multiply(&work->shares, &weights->value, &work->factors)->at[0];
}

static void forward(const void *weights, const SatPlane *plane)
{
    const float *factors = find_factors(weights, plane);
    const float *images = plane->values.deformed;
    int bins = plane->grid->bins, slots = plane->grid->slots.count;
    for (int slot = 0; slot < slots; slot += LANES) {
        Floats sum = {0};
        for (int bin = 0; bin < bins; bin++)
            sum += factors[bin] * load(images + (size_t)bin * slots + slot);
        store(plane->values.merged + slot, sum);
    }
}

/* The factor of the ones, like the merging bias, has no effect and so no gradient. */
static void find_factor_gradients(const SatPlane *plane, Matrix *gradients)
{
    int bins = plane->grid->bins;
    clear(gradients, 1, bins + 1);
    for (int bin = 0; bin < bins; bin++) {
        const float *values = image(plane, bin);
        Floats sum = {0};
        for (int slot = 0; slot < plane->grid->slots.count; slot += LANES)
            sum += load(values + slot) * load(plane->gradients.merged + slot);
        gradients->at[0][bin] = lane_sum(sum);
    }
}

static void find_score_gradients(const Weights *weights, const SatPlane *plane)
{
    Work *work = plane->work;
    int bins = plane->grid->bins;
    add_gradients(
        plane, SAT_VALUE,
        multiply(turn(&work->shares, &work->turned), &work->factor_gradients, &work->first));
    multiply(&work->factor_gradients, turn(&weights->value, &work->turned), &work->share_gradients);
    add_gradients(plane, SAT_MERGE,
                  multiply(&work->share_gradients, &work->attention, &work->first));
    clear(&work->score_gradients, bins, bins);
    for (int row = 0; row < bins; row++)
        for (int column = 0; column < bins; column += LANES)
            store(&work->score_gradients.at[row][column],
                  work->share_gradients.at[0][row] * load(&work->attention.at[row][column]) *
                      (load(&weights->merge.at[0][column]) - work->shares.at[0][row]));
}

/* Returns the matrix that takes Z to its gradient by way of the scores. */
static const Matrix *revisit_scores(const Weights *weights, const SatPlane *plane)
{
    Work *work = plane->work;
    add_gradients(
        plane, SAT_KEY,
        multiply(turn(&work->score_gradients, &work->turned), &work->query_gram, &work->first));
    multiply(&work->score_gradients, &weights->key, &work->first);
    add_gradients(plane, SAT_QUERY, multiply(&work->first, &work->gram, &work->second));
    Matrix *both = &work->second;
    multiply(turn(&weights->query, &work->turned), &work->first, both);
    turn(both, &work->turned);
    for (int row = 0; row < both->rows; row++)
        for (int column = 0; column < both->columns; column += LANES)
            store(&both->at[row][column],
                  load(&both->at[row][column]) + load(&work->turned.at[row][column]));
    return both;
}

/* `through_scores` is NULL without attention. Bins that fill the last ten get what comes. */
static void find_image_gradients(const SatPlane *plane, const float *factors,
                                 const Matrix *through_scores, int first)
{
    int slots = plane->grid->slots.count;
    for (int slot = 0; slot < slots; slot += LANES) {
        Floats sums[SAT_TEN], gradient = load(plane->gradients.merged + slot);
        UNROLLED
        for (int i = 0; i < SAT_TEN; i++)
            sums[i] = factors[first + i] * gradient;
        for (int row = 0; through_scores && row < through_scores->rows; row++) {
            Floats values = load(image(plane, row) + slot);
            UNROLLED
            for (int i = 0; i < SAT_TEN; i++)
                sums[i] += through_scores->at[row][first + i] * values;
        }
        store_vectors(plane->gradients.deformed + (size_t)first * slots + slot, slots, sums,
                      SAT_TEN);
    }
}

static void backward(const void *memory, const SatPlane *plane)
{
    const Weights *weights = memory;
    Work *work = plane->work;
    const float *factors = find_factors(weights, plane);
    const Matrix *through_scores = NULL;
    find_factor_gradients(plane, &work->factor_gradients);
    if (weights->attends) {
        find_score_gradients(weights, plane);
        through_scores = revisit_scores(weights, plane);
    } else {
        add_gradients(plane, SAT_MERGE, &work->factor_gradients);
    }
    for (int first = 0; first < plane->grid->bins; first += SAT_TEN)
        find_image_gradients(plane, factors, through_scores, first);
}

const SatStage KERNELS(sat_attention) = {bytes, prepare, forward, backward};
