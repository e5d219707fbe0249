/* The bridge against plain loops, and its gradients against their finite differences. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "data/message.h"
#include "formats/safetensors.h"
#include "nn/plain_bridge.h"
#include "support/floats.h"
#include "support/seeded_parameters.h"

static const char *const layer_names[CONVOLUTIONS] = {"readout", "offsets", "deform", "query",
                                                      "key",     "value",   "merge",  "mix"};

typedef struct {
    SeededParameters parameters;
    PlainBridge plain;
    Bridge *bridge;
    BridgePass pass;
    size_t outputs, inputs;
    double *values[2 * CONVOLUTIONS]; /* the parameters, as the plain loops have them */
    float *output, *output_gradient, *spike_gradient;
} Trial;

static void *room(Trial *trial, size_t bytes)
{
    LoomError error;
    void *memory = arena_alloc(&trial->parameters.arena, bytes, &error);
    MUST(memory);
    return memory;
}

static void pack_spikes(Trial *trial)
{
    int channels = trial->plain.spec.channels;
    size_t words = (size_t)spike_words(channels);
    uint16_t *packed = room(trial, sizeof *packed * trial->inputs / channels * words);
    for (size_t i = 0; i < trial->inputs; i++)
        if (trial->plain.spikes[i] != 0)
            packed[i / channels * words + i % channels / 16] |= 1 << i % channels % 16;
    trial->pass.spikes = packed;
}

static void begin(Trial *trial, BridgeSpec spec, size_t samples, double density)
{
    LoomError error;
    *trial = (Trial){.plain = {.spec = spec, .samples = samples}, .pass.samples = samples};
    spec.gets_gradients = !spec.bfloat16;
    spec.parameters = seeded_parameters(&trial->parameters);
    MUST(trial->bridge = bridge_new(&spec, &error));
    trial->outputs = samples * spec.height * spec.width * spec.channels;
    trial->inputs = trial->outputs * spec.bins;
    trial->plain.spikes = room(trial, sizeof(double) * trial->inputs);
    for (size_t i = 0; i < trial->inputs; i++)
        trial->plain.spikes[i] = loom_uniform(trial->inputs, i) < density;
    pack_spikes(trial);
    trial->pass.saved = room(trial, bridge_saved_bytes(trial->bridge, samples));
    trial->plain.output = room(trial, sizeof(double) * trial->outputs);
    trial->output = random_floats(&trial->parameters.arena, trial->outputs, 1);
    trial->output_gradient = random_floats(&trial->parameters.arena, trial->outputs, 2);
    trial->spike_gradient = random_floats(&trial->parameters.arena, trial->inputs, 3);
}

static void end(Trial *trial)
{
    bridge_free(trial->bridge);
    arena_free(&trial->parameters.arena);
}

static void scale_parameter(Trial *trial, const char *name, float factor)
{
    LoomParameter *parameter = seeded_parameter(&trial->parameters, name);
    for (size_t i = 0; i < parameter->count; i++)
        parameter->values[i] *= factor;
}

/* What others left in a core's scratch memory must not matter, even if it is not a number. */
static void spoil_scratch(void)
{
    size_t bytes = 1 << 20;
    void *scratch = cores_scratch(bytes);
    REQUIRE(scratch);
    memset(scratch, 0xFF, bytes);
}

static void run(Trial *trial)
{
    LoomError error;
    MUST(bridge_prepare(trial->bridge, &error));
    spoil_scratch();
    MUST(bridge_forward(trial->bridge, &trial->pass, trial->output, &error));
    spoil_scratch();
    MUST(trial->plain.spec.bfloat16 ||
         bridge_backward(trial->bridge, &trial->pass, trial->output_gradient, trial->spike_gradient,
                         &error));
}

static void copy_parameters(Trial *trial)
{
    for (size_t i = 0; i < trial->parameters.count; i++) {
        const LoomParameter *parameter = &trial->parameters.list[i];
        const char *name = trial->parameters.names[i];
        double *values = trial->values[i] = room(trial, sizeof(double) * parameter->count);
        for (size_t at = 0; at < parameter->count; at++)
            values[at] = parameter->values[at];
        for (int layer = 0; layer < CONVOLUTIONS; layer++)
            if (strstr(name, layer_names[layer]) == name)
                (strstr(name, ".bias") ? trial->plain.bias : trial->plain.weight)[layer] = values;
    }
}

static double plain_loss(Trial *trial)
{
    plain_bridge(&trial->plain);
    double loss = 0;
    for (size_t i = 0; i < trial->outputs; i++)
        loss += trial->plain.output[i] * trial->output_gradient[i];
    return loss;
}

/* A step along a random direction must change the loss as the gradient foretells. */
static void check_slope(Trial *trial, const char *name, double *values, const float *gradient,
                        size_t count, double loss)
{
    const double step = 1e-9;
    const float *direction = random_floats(&trial->parameters.arena, count, count);
    double *before = memcpy(room(trial, sizeof(double) * count), values, sizeof(double) * count);
    double foretold = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] += step * direction[i];
        foretold += gradient[i] * direction[i];
        squares += gradient[i] * gradient[i];
    }
    double found = (plain_loss(trial) - loss) / step;
    memcpy(values, before, sizeof(double) * count);
    /* Rounding in the loss blurs the slope a little, even where that is zero. */
    double tolerance = 1e-3 * sqrt(squares) + 1e-3;
    char text[256];
    snprintf(text, sizeof text, "the slope along %s is %g, not %g", name, foretold, found);
    CU_assertImplementation(fabs(found - foretold) <= tolerance, __LINE__, text, __FILE__, "", 0);
}

static void check_slopes(Trial *trial, double loss)
{
    check_slope(trial, "the spikes", trial->plain.spikes, trial->spike_gradient, trial->inputs,
                loss);
    for (size_t i = 0; i < trial->parameters.count; i++) {
        const LoomParameter *parameter = &trial->parameters.list[i];
        check_slope(trial, trial->parameters.names[i], trial->values[i], parameter->gradient,
                    parameter->count, loss);
    }
}

static void check(Trial *trial)
{
    bool bfloat16 = trial->plain.spec.bfloat16;
    run(trial);
    copy_parameters(trial);
    double loss = plain_loss(trial);
    float *expected = room(trial, sizeof(float) * trial->outputs);
    for (size_t i = 0; i < trial->outputs; i++)
        expected[i] = (float)trial->plain.output[i];
    EXPECT_FLOATS("output", trial->output, expected, trial->outputs, bfloat16 ? 0.02 : 1e-4);
    if (!bfloat16)
        check_slopes(trial, loss);
    end(trial);
}

static BridgeSpec sized(int width, int height, int bins, int channels)
{
    return (BridgeSpec){.width = width, .height = height, .bins = bins, .channels = channels};
}

/* Offsets of a pixel or so, as training makes them, reach across cells and over the edges. */
static void check_shape(BridgeSpec spec, size_t samples, double density)
{
    Trial trial;
    begin(&trial, spec, samples, density);
    if (spec.variant != LOOM_BRIDGE_PLAIN_CONVOLUTION && spec.variant != LOOM_BRIDGE_NONE)
        scale_parameter(&trial, "offsets.weight", 6);
    check(&trial);
}

TEST(every_variant_matches_plain_loops)
{
    const size_t parameters[] = {16, 10, 14, 16, 0};
    for (LoomBridgeVariant variant = LOOM_BRIDGE_FULL; variant <= LOOM_BRIDGE_NONE; variant++) {
        BridgeSpec spec = sized(7, 6, 10, 3);
        spec.variant = variant;
        Trial trial;
        begin(&trial, spec, 1, 0);
        CU_ASSERT_EQUAL(trial.parameters.count, parameters[variant]);
        end(&trial);
        check_shape(spec, 2, 0.2);
    }
}

TEST(every_number_of_bins_matches_plain_loops)
{
    const int bins[] = {1, 2, 5, 25, 50};
    for (size_t i = 0; i < COUNT_OF(bins); i++)
        check_shape(sized(5, 3, bins[i], 2), 1, 0.3);
}

TEST(odd_sizes_match_plain_loops)
{
    check_shape(sized(1, 19, 10, 2), 1, 0.3);
    check_shape(sized(35, 1, 10, 2), 1, 0.3);
    check_shape(sized(2, 2, 10, 2), 3, 0.5);
    check_shape(sized(21, 14, 5, 2), 1, 0.06);
    check_shape(sized(16, 4, 10, 1), 1, 0.9);
    check_shape(sized(3, 3, 2, 67), 2, 0.3);
}

TEST(random_sizes_match_plain_loops)
{
    uint64_t seed = 1;
    for (int round = 0; round < 6; round++) {
        int width = random_between(&seed, 2, 18), height = random_between(&seed, 2, 9);
        check_shape(sized(width, height, 2, random_between(&seed, 1, 3)), 1, 0.2);
    }
}

TEST(inference_in_bfloat16_is_near_plain_loops)
{
    BridgeSpec specs[] = {sized(21, 14, 10, 3), sized(1, 19, 5, 2), sized(35, 1, 10, 2),
                          sized(8, 8, 25, 2)};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        specs[i].bfloat16 = true;
        check_shape(specs[i], 2, 0.2);
    }
}

TEST(offsets_far_outside_sample_zeros)
{
    Trial trial;
    begin(&trial, sized(9, 5, 10, 2), 1, 0.2);
    scale_parameter(&trial, "offsets.weight", 30);
    float *bias = seeded_parameter(&trial.parameters, "offsets.bias")->values;
    for (int i = 0; i < 20; i += 3)
        bias[i] = i % 2 ? 1e30F : -1e10F;
    check(&trial);
}

TEST(offsets_that_are_not_finite_sample_zeros)
{
    const float values[] = {1e9F, INFINITY, -INFINITY, NAN};
    Trial trials[COUNT_OF(values)];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        begin(&trials[i], sized(9, 5, 10, 2), 1, 0.2);
        float *bias = seeded_parameter(&trials[i].parameters, "offsets.bias")->values;
        bias[0] = bias[25] = bias[48] = bias[49] = values[i];
        run(&trials[i]);
        EXPECT_FLOATS("output", trials[i].output, trials[0].output, trials[0].outputs, 0);
        EXPECT_FLOATS("gradient", trials[i].spike_gradient, trials[0].spike_gradient,
                      trials[0].inputs, 0);
    }
    for (size_t i = 0; i < COUNT_OF(values); i++)
        end(&trials[i]);
}

TEST(results_depend_on_neither_cores_nor_saved)
{
    LoomError error;
    Trial split, alone;
    begin(&split, sized(20, 16, 10, 35), 3, 0.1);
    begin(&alone, sized(20, 16, 10, 35), 3, 0.1);
    run(&split);
    Cores *shared = cores_pause(), *one = cores_new(1, &error);
    MUST(one);
    cores_take(one);
    run(&alone);
    alone.pass.saved = NULL;
    MUST(bridge_forward(alone.bridge, &alone.pass, alone.output, &error));
    cores_give(one);
    cores_free(one);
    cores_resume(shared);

    EXPECT_FLOATS("output", alone.output, split.output, split.outputs, 0);
    EXPECT_FLOATS("spike gradient", alone.spike_gradient, split.spike_gradient, split.inputs, 0);
    for (size_t i = 0; i < split.parameters.count; i++)
        EXPECT_FLOATS(split.parameters.names[i], alone.parameters.list[i].gradient,
                      split.parameters.list[i].gradient, split.parameters.list[i].count, 0);
    end(&split);
    end(&alone);
}

TEST(shapes_past_its_limits_are_refused)
{
    LoomError error;
    BridgeSpec seven_bins = sized(8, 8, 7, 4), vast = sized(2048, 513, 10, 4);
    MUST_FAIL(bridge_new(&seven_bins, &error), "has 7 bins");
    MUST_FAIL(bridge_new(&vast, &error), "2048x513");
}

/* Golden values are not part of the repository. */
static const char *golden_path(Trial *trial, const char *file)
{
    LoomError error;
    const char *data = getenv("EVLOOM_DATA");
    const char *path =
        arena_printf(&trial->parameters.arena, &error, "%s/golden/hybrid/%s.safetensors",
                     data ? data : "../shared/data", file);
    MUST(path);
    return path;
}

/* A tensor of bytes or floats, as floats. */
static float *read_tensor(Trial *trial, const char *source, const char *prefix, const char *name,
                          size_t count)
{
    LoomError error;
    char joined[PARAMETER_NAME_BYTES];
    Safetensors *file = safetensors_open(golden_path(trial, source), &error);
    MUST(file);
    const StoredTensor *tensor = safetensors_find(file, join_names(joined, prefix, name));
    REQUIRE(tensor && tensor->count == count);
    void *stored = room(trial, tensor->bytes);
    MUST(safetensors_read(file, tensor, stored, &error));
    float *values = room(trial, sizeof(float) * count);
    for (size_t i = 0; i < count; i++)
        values[i] = tensor->bytes == count ? ((uint8_t *)stored)[i] : ((float *)stored)[i];
    safetensors_close(file);
    return values;
}

/* From PyTorch's [bin][sample][channel][pixel] to channels last. */
static float *read_features(Trial *trial, const char *source, const char *name, size_t bins)
{
    size_t channels = (size_t)trial->plain.spec.channels,
           pixels = (size_t)plain_pixels(&trial->plain);
    const float *stored = read_tensor(trial, source, "", name, bins * trial->outputs);
    float *values = room(trial, sizeof(float) * bins * trial->outputs);
    for (size_t i = 0; i < bins * trial->outputs; i++) {
        size_t plane = i % trial->outputs / pixels, pixel = plane / channels * pixels + i % pixels;
        values[(pixel * bins + i / trial->outputs) * channels + plane % channels] = stored[i];
    }
    return values;
}

static bool begin_golden(Trial *trial, const char *source, const char *spikes_name, size_t samples)
{
    begin(trial, sized(12, 8, 10, 32), samples, 0);
    if (access(golden_path(trial, source), R_OK) != 0) {
        printf("skipped: no golden values of the bridge's %s; EVLOOM_DATA names their folder\n",
               source);
        end(trial);
        return false;
    }
    for (size_t i = 0; i < trial->parameters.count; i++) {
        LoomParameter *parameter = &trial->parameters.list[i];
        parameter->values =
            read_tensor(trial, "weights", "bridge", trial->parameters.names[i], parameter->count);
    }
    const float *spikes = read_features(trial, source, spikes_name, 10);
    for (size_t i = 0; i < trial->inputs; i++)
        trial->plain.spikes[i] = spikes[i];
    pack_spikes(trial);
    return true;
}

TEST(inference_matches_the_golden_values)
{
    const char *source = "inference";
    const char *const names[][2] = {{"w0.snn4", "w0.bridge"}, {"w1.snn4", "w1.bridge"}};
    Trial trial;
    for (size_t i = 0; i < COUNT_OF(names) && begin_golden(&trial, source, names[i][0], 1); i++) {
        run(&trial);
        EXPECT_FLOATS(names[i][1], trial.output, read_features(&trial, source, names[i][1], 1),
                      trial.outputs, 1e-4);
        end(&trial);
    }
}

/*
 * One offset here is 6e-7 from a cell's edge, where the slope jumps, so the order of the sums in
 * bridge_offsets.c picks its side. On the other side offsets.weight is off by 2.3e-3.
 */
TEST(training_matches_the_golden_values)
{
    const char *source = "training";
    Trial trial;
    if (!begin_golden(&trial, source, "out.snn4", 2))
        return;
    trial.output_gradient = read_features(&trial, source, "back.bridge", 1);
    run(&trial);
    EXPECT_FLOATS("output", trial.output, read_features(&trial, source, "out.bridge", 1),
                  trial.outputs, 1e-4);
    EXPECT_FLOATS("spike gradient", trial.spike_gradient,
                  read_features(&trial, source, "back.snn4", 10), trial.inputs, 2e-3);
    for (size_t i = 0; i < trial.parameters.count; i++) {
        const char *name = trial.parameters.names[i];
        const LoomParameter *parameter = &trial.parameters.list[i];
        /* The instance norms remove these, so that PyTorch has only rounding noise for them. */
        bool idle = strstr("value.bias merge.bias mix.bias", name);
        const float *expected =
            idle ? room(&trial, sizeof(float) * parameter->count)
                 : read_tensor(&trial, source, "grad.bridge", name, parameter->count);
        EXPECT_FLOATS(name, parameter->gradient, expected, parameter->count, 2e-3);
    }
    end(&trial);
}
