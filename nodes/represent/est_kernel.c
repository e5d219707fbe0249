#include "est_kernel.h"

#include <evloom/numbers.h>

#include <math.h>

enum {
    WEIGHTS = sizeof(EstWeights) / sizeof(float),
    FIT_STEPS = 1000,
    SETTLING_STEPS = 200,
    FIT_POINTS = 2000,
};

#define LEAK 0.1
#define FIT_RATE 0.01

/* A layer's values before their activation, each a line in z. */
typedef struct {
    double slopes[EST_UNITS], offsets[EST_UNITS];
} Lines;

static double gain(uint32_t active, int unit)
{
    return active >> unit & 1 ? 1 : LEAK;
}

/*
 * Puts the points between `from` and `to` at which a line crosses zero in order, with `to` behind
 * them, and returns the number of all.
 */
static int find_ends(const Lines *lines, double from, double to, double ends[EST_UNITS + 1])
{
    int count = 0;
    for (int unit = 0; unit < EST_UNITS; unit++) {
        if (lines->slopes[unit] == 0)
            continue;
        double z = -lines->offsets[unit] / lines->slopes[unit];
        if (!(z > from && z < to))
            continue;
        int at = count++;
        for (; at > 0 && ends[at - 1] > z; at--)
            ends[at] = ends[at - 1];
        ends[at] = z;
    }
    ends[count] = to;
    return count + 1;
}

/* The lines behind their activation, as they run at z. Returns the units that are above zero. */
static uint32_t activate(const Lines *lines, double z, Lines *activated)
{
    uint32_t active = 0;
    for (int unit = 0; unit < EST_UNITS; unit++) {
        active |= (uint32_t)(lines->slopes[unit] * z + lines->offsets[unit] > 0) << unit;
        activated->slopes[unit] = gain(active, unit) * lines->slopes[unit];
        activated->offsets[unit] = gain(active, unit) * lines->offsets[unit];
    }
    return active;
}

static double dot(const float weights[EST_UNITS], const double values[EST_UNITS])
{
    double sum = 0;
    for (int unit = 0; unit < EST_UNITS; unit++)
        sum += weights[unit] * values[unit];
    return sum;
}

/* Adds the pieces of a stretch in which no unit of the first layer changes sign. */
static void add_pieces(EstKernel *kernel, const Lines *first, double from, double to)
{
    const EstWeights *weights = &kernel->weights;
    Lines hidden, second;
    EstPiece piece = {.active = {activate(first, (from + to) / 2, &hidden)}};
    for (int unit = 0; unit < EST_UNITS; unit++) {
        second.slopes[unit] = dot(weights->weight1[unit], hidden.slopes);
        second.offsets[unit] = dot(weights->weight1[unit], hidden.offsets) + weights->bias1[unit];
    }
    double ends[EST_UNITS + 1];
    for (int i = 0, count = find_ends(&second, from, to, ends); i < count; from = ends[i++]) {
        piece.end = ends[i];
        piece.active[1] = activate(&second, (from + piece.end) / 2, &hidden);
        piece.slope = dot(weights->weight2, hidden.slopes);
        piece.offset = dot(weights->weight2, hidden.offsets) + weights->bias2;
        kernel->pieces[kernel->count++] = piece;
    }
}

void est_kernel_set(EstKernel *kernel, const EstWeights *weights)
{
    kernel->weights = *weights;
    kernel->count = 0;
    Lines first;
    for (int unit = 0; unit < EST_UNITS; unit++) {
        first.slopes[unit] = weights->weight0[unit];
        first.offsets[unit] = weights->bias0[unit];
    }
    double ends[EST_UNITS + 1];
    for (int i = 0, count = find_ends(&first, -1, 1, ends); i < count; i++)
        add_pieces(kernel, &first, i ? ends[i - 1] : -1, ends[i]);
    kernel->pieces[kernel->count - 1].end = INFINITY;
}

/* Within a piece every value is linear in z, so one pass serves for the sum over all its points. */
static void add_gradient(const EstWeights *weights, const EstPiece *piece, EstWeights *gradient)
{
    double hidden[EST_UNITS], back[EST_UNITS] = {0};
    for (int unit = 0; unit < EST_UNITS; unit++)
        hidden[unit] = gain(piece->active[0], unit) *
                       (weights->weight0[unit] * piece->moment + weights->bias0[unit] * piece->sum);
    gradient->bias2 += (float)piece->sum;
    for (int unit = 0; unit < EST_UNITS; unit++) {
        double value = dot(weights->weight1[unit], hidden) + weights->bias1[unit] * piece->sum;
        double factor = gain(piece->active[1], unit) * weights->weight2[unit];
        gradient->weight2[unit] += (float)(gain(piece->active[1], unit) * value);
        gradient->bias1[unit] += (float)(factor * piece->sum);
        for (int input = 0; input < EST_UNITS; input++) {
            gradient->weight1[unit][input] += (float)(factor * hidden[input]);
            back[input] += factor * weights->weight1[unit][input];
        }
    }
    for (int unit = 0; unit < EST_UNITS; unit++) {
        double factor = gain(piece->active[0], unit) * back[unit];
        gradient->weight0[unit] += (float)(factor * piece->moment);
        gradient->bias0[unit] += (float)(factor * piece->sum);
    }
}

void est_kernel_gradient(EstKernel *kernel, EstWeights *gradient)
{
    *gradient = (EstWeights){0};
    for (EstPiece *piece = kernel->pieces; piece < kernel->pieces + kernel->count; piece++) {
        add_gradient(&kernel->weights, piece, gradient);
        piece->sum = piece->moment = 0;
    }
}

/* One point falls at random in each of equal steps, so that they come in order. */
static void note_misfit(EstKernel *kernel, int bins, uint64_t key)
{
    EstPiece *piece = kernel->pieces;
    for (int i = 0; i < FIT_POINTS; i++) {
        double z = (i + loom_uniform(key, (uint64_t)i)) * (2.0 / FIT_POINTS) - 1;
        while (piece->end <= z)
            piece++;
        double triangle = MAX(0, 1 - (bins - 1) * fabs(z));
        double gradient = 2 * (piece->slope * z + piece->offset - triangle);
        piece->sum += gradient;
        piece->moment += gradient * z;
    }
}

void est_kernel_fit(EstKernel *kernel, int bins, uint64_t key)
{
    union {
        EstWeights weights;
        float flat[WEIGHTS];
    } values, gradient;
    float moments[2 * WEIGHTS] = {0};
    for (size_t i = 0; i < WEIGHTS; i++) {
        double inputs = i * sizeof(float) < offsetof(EstWeights, weight1) ? 1 : EST_UNITS;
        values.flat[i] = (float)((2 * loom_uniform(key, i) - 1) / sqrt(inputs));
    }
    const LoomParameter all = {WEIGHTS, values.flat, gradient.flat};
    for (int step = 1; step <= FIT_STEPS; step++) {
        est_kernel_set(kernel, &values.weights);
        note_misfit(kernel, bins, loom_random(key, WEIGHTS + (uint64_t)step));
        est_kernel_gradient(kernel, &gradient.weights);
        /* At the full rate, the last step would leave the fit wherever it happened to swing. */
        double rate = FIT_RATE * MIN((double)(FIT_STEPS + 1 - step) / SETTLING_STEPS, 1);
        loom_adam_step(&all, moments, step, rate);
    }
    est_kernel_set(kernel, &values.weights);
}
