#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../../nodes/represent/est_grid.h"
#include "base/numbers.h"
#include "support/floats.h"
#include "support/suite.h"

enum {
    WIDTH = 7,
    HEIGHT = 5,
    WEIGHTS = sizeof(EstWeights) / sizeof(float),
    ORIGIN = 1000,
};

static double slope_at(double value)
{
    return value > 0 ? 1 : 0.1;
}

/* The MLP unit by unit. Adds `factor` times its derivative to the gradient, in EstWeights' order.
 */
static double plain_kernel(const EstWeights *weights, double z, double factor, double *gradient)
{
    double first[EST_UNITS], back[EST_UNITS] = {0}, value = weights->bias2;
    for (int i = 0; i < EST_UNITS; i++)
        first[i] = weights->weight0[i] * z + weights->bias0[i];
    double *weight1 = gradient + offsetof(EstWeights, weight1) / sizeof(float);
    double *bias1 = gradient + offsetof(EstWeights, bias1) / sizeof(float);
    for (int i = 0; i < EST_UNITS; i++) {
        double second = weights->bias1[i];
        for (int j = 0; j < EST_UNITS; j++)
            second += weights->weight1[i][j] * first[j] * slope_at(first[j]);
        value += weights->weight2[i] * second * slope_at(second);
        double inner = factor * weights->weight2[i] * slope_at(second);
        bias1[i] += inner;
        bias1[EST_UNITS + i] += factor * second * slope_at(second);
        for (int j = 0; j < EST_UNITS; j++) {
            *weight1++ += inner * first[j] * slope_at(first[j]);
            back[j] += inner * weights->weight1[i][j] * slope_at(first[j]);
        }
    }
    for (int i = 0; i < EST_UNITS; i++) {
        gradient[i] += back[i] * z;
        gradient[EST_UNITS + i] += back[i];
    }
    gradient[WEIGHTS - 1] += factor;
    return value;
}

static LoomEvents random_events(Arena *arena, size_t count, int longest_gap, uint64_t seed)
{
    LoomError error;
    LoomEvents events = {count, arena_alloc(arena, count * sizeof(int64_t), &error),
                         arena_alloc(arena, count * sizeof(uint16_t), &error),
                         arena_alloc(arena, count * sizeof(uint16_t), &error),
                         arena_alloc(arena, count, &error)};
    for (size_t i = 0; i < count; i++) {
        events.t[i] = (i ? events.t[i - 1] : ORIGIN) + random_between(&seed, 0, longest_gap);
        events.x[i] = (uint16_t)random_between(&seed, 0, WIDTH - 1);
        events.y[i] = (uint16_t)random_between(&seed, 0, HEIGHT - 1);
        events.p[i] = (uint8_t)random_between(&seed, 0, 1);
    }
    return events;
}

static void check_case(Est *est, Arena *arena, const LoomEvents *events, uint64_t seed)
{
    LoomError error;
    EstWeights weights, found;
    memcpy(&weights, random_floats(arena, WEIGHTS, seed), sizeof weights);
    weights.weight0[3] = 0; /* a unit that never changes sign, and two that do so together */
    weights.weight0[4] = weights.weight0[5];
    weights.bias0[4] = weights.bias0[5];
    size_t cells = (size_t)WIDTH * HEIGHT * 2 * est->bins;
    const float *given = random_floats(arena, cells, seed + 1);
    float *grid = arena_alloc(arena, 2 * cells * sizeof(float), &error), *expected = grid + cells;
    double sums[WEIGHTS] = {0};
    for (size_t i = 0; i < events->count; i++)
        for (int bin = 0; bin < est->bins; bin++) {
            double s = (double)(events->t[i] - ORIGIN) /
                       (double)MAX(events->t[events->count - 1] - ORIGIN, 1);
            int cell = ((events->y[i] * WIDTH + events->x[i]) * 2 + events->p[i]) * est->bins + bin;
            double z = s - (double)bin / (est->bins - 1);
            expected[cell] += (float)(s * plain_kernel(&weights, z, 2 * s * given[cell], sums));
        }
    MUST(est_prepare(est, &weights, &error));
    est_forward(est, events, ORIGIN, grid);
    EXPECT_FLOATS("grid", grid, expected, cells, 1e-5);

    est_backward(est, events, ORIGIN, given);
    est_gradient(est, &found); /* which must leave nothing behind for the next two */
    est_backward(est, events, ORIGIN, given);
    est_backward(est, events, ORIGIN, given);
    est_gradient(est, &found);
    float flat[2][WEIGHTS];
    memcpy(flat[0], &found, sizeof found);
    for (int i = 0; i < WEIGHTS; i++)
        flat[1][i] = (float)sums[i];
    EXPECT_FLOATS("gradient", flat[0], flat[1], WEIGHTS, 1e-4);
}

TEST(the_pieces_equal_the_mlp_forward_and_backward)
{
    static const struct {
        int bins, events, longest_gap;
    } cases[] = {{9, 2100, 30}, {2, 1024, 1}, {32, 150, 900}, {17, 40, 5},
                 {9, 1, 9},     {9, 20, 0},   {9, 0, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {0};
        Est *est = arena_alloc(&arena, sizeof *est, &(LoomError){0});
        est->width = WIDTH;
        est->bins = cases[i].bins;
        LoomEvents events = random_events(&arena, (size_t)cases[i].events, cases[i].longest_gap, i);
        check_case(est, &arena, &events, 100 + 2 * i);
        est_free(est);
        arena_free(&arena);
    }
}

TEST(fitted_kernels_are_near_the_triangle)
{
    EstKernel *kernel = malloc(sizeof *kernel);
    REQUIRE(kernel);
    double unused[WEIGHTS] = {0};
    for (uint64_t key = 1; key <= 8; key++) {
        est_kernel_fit(kernel, 9, key);
        double worst = 0;
        for (int i = -100; i <= 100; i++) {
            double z = i / 100.0, triangle = fmax(0, 1 - 8 * fabs(z));
            worst = fmax(worst, fabs(plain_kernel(&kernel->weights, z, 0, unused) - triangle));
        }
        CU_ASSERT(worst < 0.02);
    }
    free(kernel);
}
