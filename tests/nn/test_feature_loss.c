/* The losses of grafting, against plain loops, finite differences and the authors' definitions. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/safetensors.h"
#include "nn/feature_loss.h"
#include "support/floats.h"
#include "support/suite.h"

static double plain_gram(const FeatureComparison *of, const float *values, size_t a, size_t b)
{
    double sum = 0, positions = (double)of->positions;
    for (size_t sample = 0; sample < of->samples; sample++) {
        double first = 0, second = 0;
        for (size_t i = 0; i < of->positions; i++, values += of->channels) {
            first += values[a];
            second += values[b];
            sum += (double)values[a] * values[b];
        }
        sum -= first * second / positions;
    }
    return of->measure == MEASURE_GRAM ? sum / positions / (double)of->samples : sum;
}

static double plain_loss(const FeatureComparison *of)
{
    size_t channels = of->channels, count = of->samples * of->positions * channels;
    double squares = 0, variance = 1e-8;
    if (of->measure == MEASURE_SQUARES) {
        for (size_t i = 0; i < count; i++)
            squares += pow((double)of->features[i] - of->target[i], 2);
        return squares / (double)count;
    }
    for (size_t a = 0; a < channels; a++) {
        variance += plain_gram(of, of->target, a, a) / (double)channels;
        for (size_t b = 0; b < channels; b++)
            squares +=
                pow(plain_gram(of, of->features, a, b) - plain_gram(of, of->target, a, b), 2);
    }
    return squares / (double)(channels * channels) / (of->measure == MEASURE_GRAM ? variance : 1);
}

static float *gradient_of(Arena *arena, FeatureComparison *of, double *loss)
{
    LoomError error;
    float *gradient = random_floats(arena, of->samples * of->positions * of->channels, 0);
    MUST(of->saved = arena_alloc(arena, feature_loss_bytes(of), &error));
    *loss = feature_loss(of);
    feature_loss_gradient(of, gradient);
    return gradient;
}

TEST(losses_and_gradients_match_plain_loops)
{
    static const size_t shapes[][3] = {{2, 35, 6}, {3, 1, 5}, {1, 12, 1}, {2, 29, 83}};
    enum {
        PROBES = 6
    };
    Arena arena = {0};
    for (uint64_t i = 0, seed = 0; i < 12; i++) {
        const size_t *shape = shapes[i / 3], count = shape[0] * shape[1] * shape[2];
        float *features = random_floats(&arena, count, i);
        FeatureComparison of = {(FeatureMeasure)(i % 3),
                                shape[0],
                                shape[1],
                                shape[2],
                                random_floats(&arena, count, 99),
                                .features = features,
                                .weight = 1.5};
        double loss;
        const float *gradient = gradient_of(&arena, &of, &loss);
        CU_ASSERT_DOUBLE_EQUAL(loss, 1.5 * plain_loss(&of), 1e-4 * loss + 1e-12);
        float found[PROBES], expected[PROBES];
        for (int probe = 0; probe < PROBES; probe++) {
            int at = random_between(&seed, 0, (int)count - 1);
            float value = features[at];
            features[at] = value + 0x1p-9F;
            double above = plain_loss(&of);
            features[at] = value - 0x1p-9F;
            expected[probe] = (float)(1.5 * (above - plain_loss(&of)) * 0x1p8);
            features[at] = value;
            found[probe] = gradient[at];
        }
        EXPECT_FLOATS("gradient", found, expected, PROBES, 1e-3);
    }
    arena_free(&arena);
}

/* With its channels last. */
static float *golden(Arena *arena, const Safetensors *file, const char *name, LoomShape *shape)
{
    LoomError error;
    const StoredTensor *tensor = safetensors_find(file, name);
    REQUIRE(tensor);
    float *stored = random_floats(arena, tensor->count, 0);
    MUST(safetensors_read_floats(file, tensor, stored, &error));
    if (!shape)
        return stored;
    *shape = tensor->shape;
    float *values = random_floats(arena, tensor->count, 0);
    size_t channels = (size_t)shape->sizes[1], places = (size_t)(shape->sizes[2] * shape->sizes[3]);
    for (size_t i = 0; i < tensor->count; i++)
        values[(i / places / channels * places + i % places) * channels + i / places % channels] =
            stored[i];
    return values;
}

TEST(losses_and_gradients_match_the_golden_values)
{
    static const char *const terms[][5] = {
        {"h", "h_hat", "loss.recon", "grad.recon.h_hat"},
        {"h", "h_hat", "loss.style_h", "grad.style_h.h_hat"},
        {"r", "r_hat", "loss.eval", "grad.eval.r_hat"},
        {"r", "r_hat", "loss.style_r", "grad.style_r.r_hat"},
    };
    const char *data = getenv("EVLOOM_DATA");
    char path[4096];
    snprintf(path, sizeof path, "%s/golden/nga/nga.safetensors", data ? data : "../shared/data");
    if (access(path, F_OK) != 0) {
        puts("skipped: no golden values of grafting; EVLOOM_DATA names their folder");
        return;
    }
    Safetensors *file = safetensors_open(path, &(LoomError){0});
    REQUIRE(file);
    Arena arena = {0};
    for (int i = 0; i < 4; i++) {
        LoomShape shape;
        FeatureComparison of = {i % 2 ? MEASURE_GRAM : MEASURE_SQUARES,
                                .target = golden(&arena, file, terms[i][0], &shape), .weight = 1};
        of.features = golden(&arena, file, terms[i][1], &shape);
        of.samples = (size_t)shape.sizes[0];
        of.channels = (size_t)shape.sizes[1];
        of.positions = (size_t)(shape.sizes[2] * shape.sizes[3]);
        double loss;
        const float *gradient = gradient_of(&arena, &of, &loss);
        CU_ASSERT_DOUBLE_EQUAL(loss, *golden(&arena, file, terms[i][2], NULL), 1e-4 * loss);
        EXPECT_FLOATS(terms[i][3], gradient, golden(&arena, file, terms[i][3], &shape),
                      of.samples * of.positions * of.channels, 1e-4);
    }
    arena_free(&arena);
    safetensors_close(file);
}
