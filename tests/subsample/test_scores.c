/* The density and Harris scores, against their definitions and the authors' values. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/catalog.h"
#include "graph/options.h"
#include "support/floats.h"
#include "support/suite.h"

enum {
    MOST = 70000,
    WIDTH = 27,
    HEIGHT = 19,
};

typedef struct {
    LoomSensor sensor;
    size_t count;
    int64_t t[MOST];
    uint16_t x[MOST], y[MOST];
    uint8_t p[MOST];
    float scores[MOST];
} Sample;

static Sample sample;

/* Scores the sample in pieces of random sizes. `values` are the type's first options. */
static void score(const char *name, const char *const values[3], uint64_t seed)
{
    LoomError error;
    Arena arena = {0};
    Catalog catalog;
    MUST(catalog_open(&catalog, &error));
    const LoomNodeType *type = catalog_find(&catalog, name, &error);
    MUST(type);
    const LoomSubsampler *method = &((const LoomSubsamplerType *)type)->method;
    const char *all[LOOM_MAX_SUBSAMPLER_OPTIONS] = {values[0], values[1], values[2]};
    all[option_index(type, "theta")] = "1";
    char *state = arena_alloc(&arena, type->state_size, &error);
    LoomStream input = {.width = sample.sensor.width, .height = sample.sensor.height}, output;
    MUST(state && options_apply(type, all, state, &error) &&
         type->start(state, NULL, &input, &output, &error));
    void *own = state + type->options[0].offset - method->options[0].offset;
    for (size_t i = 0, count; i < sample.count; i += count) {
        count = (size_t)random_between(&seed, 1, seed % 3 ? 20 : 1500);
        count = MIN(count, sample.count - i);
        LoomEvents events = {count, sample.t + i, sample.x + i, sample.y + i, sample.p + i};
        method->score(own, &events, sample.scores + i);
    }
    type->stop(state);
    arena_free(&arena);
    catalog_close(&catalog);
}

static void scatter(size_t count, uint64_t seed)
{
    sample.sensor = (LoomSensor){WIDTH, HEIGHT};
    sample.count = count;
    int64_t t = INT64_C(1700000000000000);
    for (size_t i = 0; i < count; i++) {
        sample.t[i] = t += random_between(&seed, 0, i % 500 == 499 ? 90000 : 30);
        sample.x[i] = (uint16_t)random_between(&seed, 0, WIDTH - 1);
        sample.y[i] = (uint16_t)random_between(&seed, 0, HEIGHT - 1);
        sample.p[i] = (uint8_t)random_between(&seed, 0, 1);
    }
}

/* The weight of an offset: the Gaussian's, with that of the tail which is mirrored onto it. */
static double tap(int size, int offset)
{
    const double sigma = size / 5.0;
    const int reach = (int)lround(4 * sigma);
    double weight = 0, sum = 0;
    for (int at = -reach; at <= reach; at++) {
        int mirrored = at > size / 2 ? size - at : at < -(size / 2) ? -size - at : at;
        sum += exp(-0.5 * at * at / (sigma * sigma));
        weight += mirrored == offset ? exp(-0.5 * at * at / (sigma * sigma)) : 0;
    }
    return weight / sum;
}

/* `first` is the earliest event that counts. */
static void expect_density(int size, double tau, size_t first)
{
    double taps[WIDTH], worst = 0;
    for (int offset = 0; offset < WIDTH; offset++)
        taps[offset] = tap(size, offset);
    for (size_t i = first; i < sample.count; i++) {
        double sum = 0;
        for (size_t j = first; j <= i; j++) {
            double weight =
                taps[abs(sample.x[i] - sample.x[j])] * taps[abs(sample.y[i] - sample.y[j])];
            if (weight > 0 && sample.p[j] == sample.p[i])
                sum += weight * exp((double)(sample.t[j] - sample.t[i]) / tau);
        }
        worst = fmax(worst, fabs(sample.scores[i] / sum - 1));
    }
    CU_ASSERT(worst < 1e-5);
}

TEST(density_is_the_sum_over_earlier_neighbours)
{
    const char *const settings[][3] = {{"7", "30ms"}, {"7", "700us"}, {"1", "2ms"},
                                       {"3", "1us"},  {"11", "2ms"},  {"31", "2ms"}};
    const double taus[] = {30000, 700, 2000, 1, 2000, 2000};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        scatter(1600, i);
        score("subsample_density", settings[i], i);
        expect_density((int)strtol(settings[i][0], NULL, 10), taus[i], 0);
    }
}

TEST(a_step_back_is_no_time_and_a_long_one_a_fresh_start)
{
    const char *const defaults[3] = {0};
    scatter(900, 1);
    for (size_t i = 10; i < sample.count; i += 10)
        sample.t[i] = sample.t[i - 1] - 29000;
    score("subsample_density", defaults, 1);
    for (size_t i = 10; i < sample.count; i += 10)
        sample.t[i] = sample.t[i - 1];
    expect_density(7, 30000, 0);

    for (size_t i = 400; i < sample.count; i++)
        sample.t[i] -= 40000;
    score("subsample_density", defaults, 2);
    expect_density(7, 30000, 400);
}

enum {
    BORDER = 16
};

static double harris(int surface[][WIDTH + 2 * BORDER], int x, int y, double k)
{
    double xx = 0, xy = 0, yy = 0;
    for (int r = y - 1; r <= y; r++)
        for (int c = x - 1; c <= x; c++) {
            double gx = 0, gy = 0;
            for (int d = -1; d <= 1; d++) {
                gx += (2 - abs(d)) * (surface[r + d][c + 1] - surface[r + d][c - 1]);
                gy += (2 - abs(d)) * (surface[r + 1][c + d] - surface[r - 1][c + d]);
            }
            xx += gx * gx;
            xy += gx * gy;
            yy += gy * gy;
        }
    return (xx * yy - xy * xy - k * (xx + yy) * (xx + yy)) / pow(2040, 4);
}

TEST(the_corner_score_is_harris_on_the_ordinal_surface)
{
    const char *const settings[][3] = {{"7", "14", "0.04"},
                                       {"5", "1", "0"},
                                       {"9", "254", "0.1"},
                                       {"7", "40", "0.04"},
                                       {"31", "99", "0.04"}};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        scatter(5000, s);
        score("subsample_corner", settings[s], s);
        int reach = (int)strtol(settings[s][0], NULL, 10) / 2;
        int depth = (int)strtol(settings[s][1], NULL, 10);
        int surface[HEIGHT + 2 * BORDER][WIDTH + 2 * BORDER] = {0};
        double worst = 0, k = strtod(settings[s][2], NULL);
        for (size_t i = 0; i < sample.count; i++) {
            int x = sample.x[i] + BORDER, y = sample.y[i] + BORDER;
            for (int r = y - reach; r <= y + reach; r++)
                for (int c = x - reach; c <= x + reach; c++)
                    surface[r][c] = surface[r][c] - 1 < 255 - depth ? 0 : surface[r][c] - 1;
            surface[y][x] = 255;
            worst = fmax(worst, fabs(sample.scores[i] - harris(surface, x, y, k)));
        }
        CU_ASSERT(worst < 1e-6);
    }
}

TEST(scores_do_not_depend_on_the_cut_or_the_sensor)
{
    static float first[MOST];
    const char *const names[] = {"subsample_density", "subsample_corner"}, *const defaults[3] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        scatter(20000, 7);
        score(names[i], defaults, 1);
        memcpy(first, sample.scores, sizeof first);
        sample.sensor = (LoomSensor){1280, 720};
        score(names[i], defaults, 2);
        EXPECT_FLOATS(names[i], sample.scores, first, sample.count, 0);
    }
}

static FILE *open_golden(const char *recording, const char *name)
{
    const char *folder = getenv("EVLOOM_DATA");
    char path[4096];
    snprintf(path, sizeof path, "%s/golden/subsampling/%s/%s", folder ? folder : "../shared/data",
             recording, name);
    return fopen(path, "rb");
}

static void read_events(FILE *file)
{
    sample.sensor = (LoomSensor){346, 260};
    char line[100], *at;
    REQUIRE(fgets(line, sizeof line, file));
    size_t i = 0;
    for (; i < MOST && fgets(line, sizeof line, file); i++) {
        sample.t[i] = strtoll(line, &at, 10);
        sample.x[i] = (uint16_t)strtol(at + 1, &at, 10);
        sample.y[i] = (uint16_t)strtol(at + 1, &at, 10);
        sample.p[i] = (uint8_t)strtol(at + 1, &at, 10);
    }
    sample.count = i;
    fclose(file);
}

/* A .npy file ends in its values. */
static void expect_golden(FILE *file, double relative, double absolute)
{
    static float golden[MOST];
    REQUIRE(file && fseek(file, -(long)(sample.count * sizeof *golden), SEEK_END) == 0);
    REQUIRE(fread(golden, sizeof *golden, sample.count, file) == sample.count);
    fclose(file);
    size_t wrong = 0;
    for (size_t i = 0; i < sample.count; i++)
        wrong += !(fabsf(sample.scores[i] - golden[i]) <= relative * golden[i] + absolute);
    CU_ASSERT(sample.count > 6000 && wrong == 0);
}

TEST(scores_match_the_authors_code)
{
    const char *const recordings[] = {"caltech", "davis"}, *const defaults[3] = {0};
    for (size_t i = 0; i < COUNT_OF(recordings); i++) {
        FILE *events = open_golden(recordings[i], "events.csv");
        if (!events) {
            puts("skipped the authors' subsampling scores: EVLOOM_DATA names their folder");
            return;
        }
        read_events(events);
        score("subsample_density", defaults, i);
        expect_golden(open_golden(recordings[i], "density.npy"), 1e-5, 0);
        score("subsample_corner", defaults, i);
        expect_golden(open_golden(recordings[i], "harris.npy"), 0, 1e-6);
    }
}
