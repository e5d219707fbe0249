#include <math.h>

#include "nn/optimiser.h"
#include "nn/rate_schedule.h"
#include "support/suite.h"

enum {
    COUNT = 37, /* no multiple of a vector */
    STEPS = 20,
};

typedef struct {
    double value, mean, square;
} Plain;

static float gradient_at(int step, int i)
{
    return (float)(4 * loom_uniform((uint64_t)step, (uint64_t)i) - 2);
}

/* The algorithms as torch.optim documents them. */
static void plain_update(const OptimiserSettings *settings, const Update *update, double gradient,
                         Plain *plain)
{
    gradient = fmax(-settings->clip_value, fmin(settings->clip_value, gradient * update->scale));
    if (settings->method == OPTIMISER_ADAMW)
        plain->value -= update->rate * settings->weight_decay * plain->value;
    else
        gradient += settings->weight_decay * plain->value;
    double beta = settings->momentum;
    if (settings->method == OPTIMISER_SGD) {
        plain->mean = beta * plain->mean + gradient;
        plain->value -= update->rate * plain->mean;
        return;
    }
    plain->mean = beta * plain->mean + (1 - beta) * gradient;
    plain->square = 0.999 * plain->square + 0.001 * gradient * gradient;
    double mean = plain->mean / (1 - pow(beta, (double)update->number));
    double square = plain->square / (1 - pow(0.999, (double)update->number));
    plain->value -= update->rate * mean / (sqrt(square) + 1e-8);
}

TEST(each_optimiser_equals_a_plain_loop)
{
    for (int method = OPTIMISER_SGD; method <= OPTIMISER_ADAMW; method++) {
        OptimiserSettings settings = {method, .momentum = 0.8, .weight_decay = 0.3,
                                      .clip_value = 1};
        float values[COUNT + 1] = {[COUNT] = 9};
        float gradient[COUNT];
        float mean[COUNT] = {0};
        float square[COUNT] = {0};
        Plain plain[COUNT] = {0};
        for (int step = 1; step <= STEPS; step++) {
            Update update = {.number = step, .rate = 0.1 / step, .scale = 0.7};
            for (int i = 0; i < COUNT; i++) {
                gradient[i] = gradient_at(step, i);
                plain_update(&settings, &update, gradient[i], &plain[i]);
            }
            optimiser_update(&settings, &update,
                             &(Trainable){COUNT, values, gradient, mean, square});
        }
        for (int i = 0; i < COUNT; i++)
            CU_ASSERT(fabs(values[i] - plain[i].value) < 1e-6 && gradient[i] == 0);
        CU_ASSERT_EQUAL(values[COUNT], 9);
    }
}

TEST(a_norm_is_finite_exactly_when_every_value_is)
{
    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = 0x1p127F;
    CU_ASSERT_EQUAL(squared_norm(values, COUNT), COUNT * 0x1p254);
    for (int i = 0; i < COUNT; i++) {
        values[i] = i % 2 ? NAN : -INFINITY;
        CU_ASSERT(!isfinite(squared_norm(values, COUNT)));
        values[i] = 1;
    }
}

TEST(the_papers_schedule_climbs_and_falls)
{
    Schedule paper = {SCHEDULE_LINEAR, 2e-4, 2000, .first_share = 0.05, .last_share = 1e-4};
    CU_ASSERT_DOUBLE_EQUAL(schedule_rate(&paper, 0, 400000), 1e-5, 1e-15);
    CU_ASSERT_DOUBLE_EQUAL(schedule_rate(&paper, 2000, 400000), 2e-4, 1e-15);
    CU_ASSERT_DOUBLE_EQUAL(schedule_rate(&paper, 201000, 400000), (2e-4 + 2e-8) / 2, 1e-15);
    CU_ASSERT_DOUBLE_EQUAL(schedule_rate(&paper, 399999, 400000), 2e-8, 1e-9);
}

/* The halvings are those of torch's ReduceLROnPlateau(factor=0.5, patience=1). */
TEST(a_plateau_halves_the_rate_as_in_pytorch)
{
    static const double values[] = {0.5, 0.6, 0.60001, 0.55, 0.4, 0.3, 0.7, 0.7, 0.2, 0.8};
    static const int halvings[2][10] = {{0, 0, 0, 1, 1, 2, 2, 2, 3, 3},
                                        {0, 0, 1, 1, 1, 1, 1, 2, 2, 2}};
    LoomPoint points[10];
    for (size_t i = 0; i < 10; i++) {
        points[i] = (LoomPoint){(double)i, values[i]};
        for (int minimum = 0; minimum < 2; minimum++)
            CU_ASSERT_EQUAL(
                plateau_share(&(Schedule){.patience = 1}, points, i + 1, 1 - 2 * minimum),
                ldexp(1, -halvings[minimum][i]));
    }
}
