/*
 * The readout: a 3x3 convolution from the bins' spikes to as many images. Spikes are bits, so the
 * sum over several bins at one tap is looked up, in a table that fits one permutation of lanes.
 */
#include "base/numbers.h"
#include "nn/kernels/bridge_lanes.h"
#include "nn/kernels/bridge_plane.h"

enum {
    SIDE = 3,
    TAPS = SIDE * SIDE,
    CODE_BITS = LANES == 8 ? 3 : 5, /* bins in a code */
    CODES = 1 << CODE_BITS,
    ABREAST = LANES == 16 ? 2 : 1, /* vectors of pixels whose sums fit the registers */
};

typedef struct {
    float sums[TAPS][SAT_TEN][CODES];
} Tables;

typedef struct {
    float weight[SAT_MAX_BINS][TAPS][SAT_MAX_BINS]; /* output, tap, input */
    float bias[SAT_MAX_BINS];
    int distance[TAPS];               /* from a pixel to each tap */
    _Alignas(Floats) Tables tables[]; /* for each ten of outputs, each group of inputs */
} Weights;

static int code_groups(const SatGrid *grid)
{
    return DIVIDE_UP(grid->bins, CODE_BITS);
}

static SatStageBytes bytes(const SatGrid *grid)
{
    return (SatStageBytes){
        .weights = sizeof(Weights) + sizeof(Tables) * grid->tens * code_groups(grid),
        .forward_work = sizeof(int32_t) * grid->area * code_groups(grid),
        .backward_work = sizeof(float) * (grid->area * SAT_TEN + LANES),
    };
}

/* Bits from `count` on make no difference. */
static void fill_table(const float *weights, int count, float *sums)
{
    for (int bit = 0; bit < CODE_BITS; bit++)
        for (int code = 0; code < 1 << bit; code++)
            sums[code + (1 << bit)] = sums[code] + (bit < count ? weights[bit] : 0);
}

static void prepare(const SatGrid *grid, const SatParameters *parameters, void *memory)
{
    Weights *weights = memory;
    int bins = grid->bins;
    for (int tap = 0; tap < TAPS; tap++)
        weights->distance[tap] = (tap / SIDE - 1) * grid->pitch + tap % SIDE - 1;
    for (int out = 0; out < bins; out++) {
        Tables *tables = weights->tables + out / SAT_TEN * code_groups(grid);
        weights->bias[out] = parameters->bias[SAT_READOUT][out];
        for (int tap = 0; tap < TAPS; tap++) {
            float *row = weights->weight[out][tap];
            for (int in = 0; in < bins; in++)
                row[in] = parameters->weight[SAT_READOUT][(out * bins + in) * TAPS + tap];
            for (int in = 0; in < bins; in += CODE_BITS)
                fill_table(row + in, bins - in, tables[in / CODE_BITS].sums[tap][out % SAT_TEN]);
        }
    }
}

/* 1 or 0 for each pixel. */
INLINE Ints load_spikes(const SatPlane *plane, int bin, int at)
{
    typedef uint16_t Words __attribute__((vector_size(2 * LANES)));
    Words words;
    memcpy(&words, plane->spikes + (size_t)bin * plane->grid->area + at, sizeof words);
    return __builtin_convertvector(words, Ints) >> plane->bit & 1;
}

static void find_codes(const SatPlane *plane, int32_t *restrict codes)
{
    const SatGrid *grid = plane->grid;
    int area = grid->area, bit = plane->bit;
    for (int first = 0; first < grid->bins; first += CODE_BITS, codes += area) {
        const uint16_t *images[CODE_BITS]; /* the last bin stands in for those that follow it */
        for (int i = 0; i < CODE_BITS; i++)
            images[i] = plane->spikes + (size_t)MIN(first + i, grid->bins - 1) * area;
        for (int at = 0; at < area; at++) {
            uint16_t code = 0;
            for (int i = 0; i < CODE_BITS; i++)
                code |= (images[i][at] & (uint16_t)(1 << bit)) ? 1 << i : 0;
            codes[at] = code;
        }
    }
}

/* Adds each code's entry to its sum. */
INLINE void look_up(const float *table, const Ints codes[ABREAST], Floats sums[ABREAST])
{
#if defined(__AVX512F__)
    Floats low = load(table), high = load(table + LANES);
    __asm__("" : "+v"(low), "+v"(high)); /* or the compiler loads them for each use */
    UNROLLED
    for (int i = 0; i < ABREAST; i++)
        sums[i] += _mm512_permutex2var_ps(low, (__m512i)codes[i], high);
#elif defined(__AVX2__)
    *sums += _mm256_permutevar8x32_ps(load(table), (__m256i)*codes);
#else
    Ints code = *codes;
    *sums += (Floats){table[code[0]], table[code[1]], table[code[2]], table[code[3]]};
#endif
}

/* Ten images at ABREAST vectors of pixels, `at` places after the origin. */
INLINE void read_out(const Weights *weights, const SatPlane *plane, int ten, int at)
{
    const SatGrid *grid = plane->grid;
    Floats sums[SAT_TEN][ABREAST];
    UNROLLED
    for (int i = 0; i < SAT_TEN * ABREAST; i++)
        sums[i / ABREAST][i % ABREAST] = splat(weights->bias[ten * SAT_TEN + i / ABREAST]);

    const int32_t *codes = (const int32_t *)plane->work + grid->origin + at;
    const Tables *tables = weights->tables + ten * code_groups(grid);
    for (int group = 0; group < code_groups(grid); group++, codes += grid->area)
        for (int tap = 0; tap < TAPS; tap++) {
            Ints code[ABREAST];
            UNROLLED
            for (int i = 0; i < ABREAST; i++)
                memcpy(&code[i], codes + weights->distance[tap] + i * LANES, sizeof(Ints));
            UNROLLED
            for (int out = 0; out < SAT_TEN; out++)
                look_up(tables[group].sums[tap][out], code, sums[out]);
        }

    float *images = plane->values.readout + (size_t)ten * SAT_TEN * grid->area + grid->origin + at;
    Floats filled[ABREAST];
    load_vectors(filled, ABREAST, grid->padded.filled + at, LANES);
    size_t area = (size_t)grid->area;
    UNROLLED
    for (int i = 0; i < SAT_TEN * ABREAST; i++)
        store(images + i / ABREAST * area + i % ABREAST * LANES,
              sums[i / ABREAST][i % ABREAST] * filled[i % ABREAST]);
}

static void clear_margins(const SatGrid *grid, float *image)
{
    int end = grid->origin + grid->padded.count;
    memset(image, 0, sizeof(float) * grid->origin);
    memset(image + end, 0, sizeof(float) * (grid->area - end));
}

static void forward(const void *weights, const SatPlane *plane)
{
    const SatGrid *grid = plane->grid;
    find_codes(plane, plane->work);
    for (int ten = 0; ten < grid->tens; ten++)
        for (int at = 0; at < grid->padded.count; at += ABREAST * LANES)
            read_out(weights, plane, ten, at);
    for (int out = 0; out < grid->tens * SAT_TEN; out++)
        clear_margins(grid, plane->values.readout + (size_t)out * grid->area);
}

/* Clears what the later stages sent to the padding, and returns the sum of the rest. */
static float keep_to_pixels(const SatGrid *grid, float *gradient)
{
    Floats sum = {0};
    clear_margins(grid, gradient);
    for (int at = 0; at < grid->padded.count; at += LANES) {
        Floats kept = load(gradient + grid->origin + at) * load(grid->padded.filled + at);
        store(gradient + grid->origin + at, kept);
        sum += kept;
    }
    return lane_sum(sum);
}

/* From [SAT_TEN][area] to [area][SAT_TEN]. */
static void interleave_images(const float *images, size_t area, float *by_pixel)
{
    for (size_t at = 0; at < area; at += LANES) {
        Floats vectors[SAT_TEN];
        load_vectors(vectors, SAT_TEN, images + at, area);
        transpose(vectors, SAT_TEN);
        store_vectors(by_pixel + at * SAT_TEN, LANES, vectors, SAT_TEN);
    }
}

/* Each spike of bin `in` adds the gradients of the nine pixels around it, three rows of thirty. */
static void add_weight_gradients(const SatPlane *plane, const float *by_pixel, int ten, int in)
{
    enum {
        ROW = DIVIDE_UP(SIDE * SAT_TEN, LANES)
    };
    const SatGrid *grid = plane->grid;
    Floats sums[SIDE * ROW] = {0};
    for (int at = grid->origin; at < grid->origin + grid->padded.count; at += 2 * SAT_BLOCK) {
        unsigned fired = 0;
        UNROLLED
        for (int lane = 0; lane < 2 * SAT_BLOCK; lane += LANES) {
            Floats spikes = __builtin_convertvector(load_spikes(plane, in, at + lane), Floats);
            fired |= bits_at_least(spikes, splat(1)) << lane;
        }
        for (; fired; fired &= fired - 1) {
            size_t corner = at + __builtin_ctz(fired) - grid->pitch - 1;
            UNROLLED
            for (int i = 0; i < SIDE * ROW; i++)
                sums[i] +=
                    load(by_pixel + (corner + i / ROW * grid->pitch) * SAT_TEN + i % ROW * LANES);
        }
    }

    float around[SIDE][ROW * LANES];
    store_vectors((float *)around, LANES, sums, SIDE * ROW);
    for (int out = ten * SAT_TEN; out < MIN((ten + 1) * SAT_TEN, grid->bins); out++) {
        float *gradient = plane->sums.weight[SAT_READOUT] + (out * grid->bins + in) * TAPS;
        for (int tap = 0; tap < TAPS; tap++)
            gradient[TAPS - 1 - tap] += around[tap / SIDE][tap % SIDE * SAT_TEN + out % SAT_TEN];
    }
}

INLINE void find_spike_gradients(const Weights *weights, const SatPlane *plane, int ten, int at)
{
    const SatGrid *grid = plane->grid;
    Floats sums[ABREAST][SAT_TEN] = {0};
    const float *gradient = plane->gradients.readout + grid->origin + at;
    for (int out = 0; out < grid->bins; out++, gradient += grid->area)
        for (int tap = 0; tap < TAPS; tap++) {
            Floats from[ABREAST];
            load_vectors(from, ABREAST, gradient - weights->distance[tap], LANES);
            const float *weight = weights->weight[out][tap] + ten * SAT_TEN;
            UNROLLED
            for (int i = 0; i < SAT_TEN * ABREAST; i++)
                sums[i % ABREAST][i / ABREAST] += weight[i / ABREAST] * from[i % ABREAST];
        }
    float *images = plane->spike_gradient + (size_t)ten * SAT_TEN * grid->padded.count + at;
    UNROLLED
    for (int i = 0; i < ABREAST; i++)
        store_vectors(images + i * LANES, grid->padded.count, sums[i], SAT_TEN);
}

static void backward(const void *weights, const SatPlane *plane)
{
    const SatGrid *grid = plane->grid;
    float *gradients = plane->gradients.readout;
    for (int out = 0; out < grid->bins; out++)
        plane->sums.bias[SAT_READOUT][out] +=
            keep_to_pixels(grid, gradients + (size_t)out * grid->area);
    for (int ten = 0; ten < grid->tens; ten++) {
        interleave_images(gradients + (size_t)ten * SAT_TEN * grid->area, grid->area, plane->work);
        for (int in = 0; in < grid->bins; in++)
            add_weight_gradients(plane, plane->work, ten, in);
        for (int at = 0; plane->spike_gradient && at < grid->padded.count; at += ABREAST * LANES)
            find_spike_gradients(weights, plane, ten, at);
    }
}

const SatStage KERNELS(sat_readout) = {bytes, prepare, forward, backward};
