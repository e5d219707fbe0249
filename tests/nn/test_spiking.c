/* The SNN block against plain loops. Spikes have no true slope, so its gradients' loops are too. */
#include <math.h>
#include <string.h>

#include "nn/plain_convolution.h"
#include "nn/spiking.h"
#include "support/floats.h"
#include "support/seeded_parameters.h"
#include "support/suite.h"

enum {
    SAMPLES = 2
};

typedef struct {
    SeededParameters parameters;
    SpikingSpec spec;
    size_t ins, outs;
    float *input; /* as floats */
    void *packed;
} Trial;

static float *zeros(Trial *trial, size_t count)
{
    LoomError error;
    float *values = arena_alloc(&trial->parameters.arena, count * sizeof *values, &error);
    MUST(values);
    return values;
}

static size_t word_of(size_t index, int channels)
{
    return index / channels * spike_words(channels) + index % channels / 16;
}

static void make_input(Trial *trial, uint64_t *seed, int percent)
{
    int channels = trial->spec.geometry.inputs;
    trial->input = zeros(trial, trial->ins);
    trial->packed = zeros(trial, trial->ins);
    for (size_t i = 0; i < trial->ins; i++) {
        if (random_between(seed, 1, 100) > percent)
            continue;
        trial->input[i] = trial->spec.counts ? (float)random_between(seed, 1, 10) : 1;
        if (trial->spec.counts)
            ((uint8_t *)trial->packed)[i] = (uint8_t)trial->input[i];
        else
            ((uint16_t *)trial->packed)[word_of(i, channels)] |= 1U << i % channels % 16;
    }
}

static double value_of(Trial *trial, const char *name, size_t channel)
{
    return seeded_parameter(&trial->parameters, name)->values[channel];
}

/* Checks one neuron's spikes through its bins, and takes their gradient back to its sums. */
static void check_neuron(Trial *trial, size_t first, const float *sums, const uint16_t *spikes,
                         float *gradient)
{
    const Geometry *shape = &trial->spec.geometry;
    size_t channel = first % shape->outputs;
    double rate = 1 / (1 + exp(-value_of(trial, "leak", 0)));
    double scale = value_of(trial, "norm.weight", channel) /
                   sqrt(value_of(trial, "norm.running_var", channel) + 1e-5);
    double centre = value_of(trial, "norm.running_mean", channel) -
                    (shape->stride == 1 ? value_of(trial, "conv.bias", channel) : 0);
    double bias = value_of(trial, "norm.bias", channel);
    double potentials[NEURON_MAX_BINS] = {0};
    bool fired[NEURON_MAX_BINS] = {0};
    REQUIRE(shape->bins > 0);
    double membrane = 0;
    for (int bin = 0; bin < shape->bins; bin++) {
        size_t at = first + (size_t)bin * shape->outputs;
        potentials[bin] = membrane + ((sums[at] - centre) * scale + bias - membrane) * rate;
        fired[bin] = spikes[word_of(at, shape->outputs)] >> channel % 16 & 1;
        if (fired[bin] != (potentials[bin] >= 1))
            REQUIRE(fabs(potentials[bin] - 1) < (trial->spec.int16 ? 0.02 : 1e-4));
        membrane = fired[bin] || trial->spec.per_bin ? 0 : potentials[bin];
    }
    double later = 0;
    for (int bin = shape->bins - 1; bin >= 0; bin--) {
        size_t at = first + (size_t)bin * shape->outputs;
        double back = gradient[at] / (1 + pow(M_PI * (potentials[bin] - 1), 2));
        back += fired[bin] || trial->spec.per_bin ? 0 : later;
        later = back * (1 - rate);
        gradient[at] = (float)(back * rate * scale);
    }
}

static void compare(Trial *trial, const uint16_t *spikes, float *gradient,
                    const float *input_gradient)
{
    const Geometry *shape = &trial->spec.geometry;
    const LoomParameter *weight = seeded_parameter(&trial->parameters, "conv.weight");
    PlainConvolution plain = {trial->input,
                              weight->values,
                              NULL,
                              zeros(trial, trial->outs),
                              zeros(trial, trial->ins),
                              zeros(trial, weight->count)};
    plain_convolution(shape, SAMPLES, &plain);
    for (size_t first = 0; first < trial->outs; first++)
        if (first / shape->outputs % shape->bins == 0)
            check_neuron(trial, first, plain.output, spikes, gradient);
    if (!input_gradient)
        return;
    plain.output_gradient = gradient;
    plain_convolution(shape, SAMPLES, &plain);
    EXPECT_FLOATS("input gradient", input_gradient, plain.input_gradient, trial->ins, 1e-4);
    EXPECT_FLOATS("weight gradient", weight->gradient, plain.weight_gradient, weight->count, 1e-4);
}

static void run_trial(SpikingSpec spec, uint64_t *seed, int percent)
{
    spec.name = "";
    spec.neuron = (LoomNeuron){.model = LOOM_PLIF, .threshold = 1, .sharpness = 2};
    LoomError error;
    const Geometry *shape = &spec.geometry;
    size_t cells = (size_t)SAMPLES * output_width(shape) * output_height(shape) * shape->bins;
    Trial trial = {.spec = spec,
                   .ins =
                       (size_t)SAMPLES * shape->width * shape->height * shape->bins * shape->inputs,
                   .outs = cells * shape->outputs};
    make_input(&trial, seed, percent);
    spec.parameters = seeded_parameters(&trial.parameters);
    spec.gets_gradients = true;
    Spiking *spiking = spiking_new(&spec, &error);
    MUST(spiking);
    for (int channel = 0; channel < shape->outputs; channel++)
        seeded_parameter(&trial.parameters, "norm.bias")->values[channel] += 1.6F;
    const LoomParameter *weight = seeded_parameter(&trial.parameters, "conv.weight");
    for (size_t i = 0; spec.int16 && percent == 100 && i < weight->count; i++)
        weight->values[i] = fabsf(weight->values[i]); /* the sums then reach their limit */
    MUST(spiking_prepare(spiking, &error));

    uint16_t *fused = (uint16_t *)random_floats(&trial.parameters.arena, trial.outs, 1);
    uint16_t *spikes = (uint16_t *)random_floats(&trial.parameters.arena, trial.outs, 2);
    float *gradient = random_floats(&trial.parameters.arena, trial.outs, 3);
    float *input_gradient = random_floats(&trial.parameters.arena, trial.ins, 4);
    SpikingPass pass = {MODE_INFER, SAMPLES, true, trial.packed,
                        zeros(&trial, spiking_saved_bytes(spiking, SAMPLES))};
    MUST(spiking_forward(spiking, &pass, fused, &error));
    if (!spec.int16) {
        pass.mode = MODE_FROZEN;
        MUST(spiking_forward(spiking, &pass, spikes, &error));
        MUST(spiking_backward(spiking, &pass, gradient, input_gradient, &error));
        CU_ASSERT_EQUAL(memcmp(fused, spikes, cells * spike_words(shape->outputs) * 2), 0);
    }
    compare(&trial, fused, gradient, spec.int16 ? NULL : input_gradient);
    spiking_free(spiking);
    arena_free(&trial.parameters.arena);
}

TEST(one_block_of_large_weights_is_taken_in_parts)
{
    uint64_t seed = 1;
    Geometry wide = {.width = 170, .height = 5, .bins = 1, 64, 64, .size = 3, .stride = 2};
    run_trial((SpikingSpec){.geometry = wide}, &seed, 10);
}

TEST(random_blocks_match_plain_loops)
{
    static const int channels[] = {1, 2, 8, 13, 32, 48, 64, 70, 128};
    static const int percents[] = {0, 1, 10, 50, 100};
    uint64_t seed = 5;
    for (int round = 0; round < 40; round++) {
        SpikingSpec spec = {.geometry.size = round % 7 ? 3 : 1 + round % 2 * 4,
                            .counts = round % 3 == 0,
                            .per_bin = round % 4 == 0};
        spec.geometry.width = random_between(&seed, 1, 9);
        spec.geometry.height = random_between(&seed, 1, 11);
        spec.geometry.bins = random_between(&seed, 1, 5);
        spec.geometry.inputs = channels[random_between(&seed, 0, spec.counts ? 3 : 8)];
        spec.geometry.outputs = channels[random_between(&seed, 0, 8)];
        spec.geometry.stride = random_between(&seed, 1, 2);
        run_trial(spec, &seed, percents[round % 5]);
    }
}

TEST(int16_weights_change_only_spikes_on_the_threshold)
{
    static const int inputs[] = {8, 64, 70, 256};
    static const int outputs[] = {32, 48, 64, 96, 128, 256};
    uint64_t seed = 7;
    for (int round = 0; round < 12; round++) {
        Geometry shape = {
            4, 3, 3, inputs[round % 4], outputs[round % 6], 3, .stride = 1 + round / 6};
        SpikingSpec spec = {shape, .per_bin = round % 5 == 0, .int16 = true};
        run_trial(spec, &seed, round % 3 ? 10 : 100);
    }
}
