/*
 * Every operation on floats, at every precision and on every back end: its values against plain
 * loops, and its gradients against finite differences. A new operation is one more row. Those on
 * spikes have no true slope, and are in test_spiking.c and test_bridge.c.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/plain_operations.h"
#include "support/floats.h"
#include "support/seeded_parameters.h"
#include "support/suite.h"

enum {
    SAMPLES = 2,
    PASSES = 3
};

static LoomTensor *pointwise(LoomNetwork *network, LoomTensor *x)
{
    return loom_convolution(network, "a", x,
                            (LoomFilter){5, .window = loom_square(1, 1, 0), .bias = true});
}

static LoomTensor *relu_block(LoomNetwork *network, LoomTensor *x)
{
    return loom_convolution_block(
        network, "a", x,
        (LoomFilter){18, .window = loom_square(3, 1, 1), .bias = true, .activation = LOOM_RELU});
}

static LoomTensor *strided_silu_block(LoomNetwork *network, LoomTensor *x)
{
    return loom_convolution_block(
        network, "a", x, (LoomFilter){7, .window = loom_square(3, 2, 1), .activation = LOOM_SILU});
}

static LoomTensor *winograd_block(LoomNetwork *network, LoomTensor *x)
{
    return loom_convolution_block(
        network, "a", x, (LoomFilter){33, .window = loom_square(3, 1, 1), .activation = LOOM_SILU});
}

static LoomTensor *add_depthwise(LoomNetwork *network, const char *name, LoomTensor *x, int size,
                                 int stride)
{
    int channels = x->extent.channels;
    return loom_convolution_block(network, name, x,
                                  (LoomFilter){channels, loom_square(size, stride, size / 2),
                                               .activation = LOOM_LEAKY, .groups = channels});
}

static LoomTensor *depthwise(LoomNetwork *network, LoomTensor *x)
{
    return loom_convolution(
        network, "a", x,
        (LoomFilter){21, .window = loom_square(3, 1, 1), .bias = true, .groups = 21});
}

static LoomTensor *strided_depthwise(LoomNetwork *network, LoomTensor *x)
{
    return add_depthwise(network, "b", add_depthwise(network, "a", x, 3, 2), 5, 1);
}

static LoomTensor *odd_depthwise(LoomNetwork *network, LoomTensor *x)
{
    return loom_convolution_block(
        network, "a", x,
        (LoomFilter){70, loom_square(2, 3, 0), .activation = LOOM_MISH, .groups = 70});
}

static LoomTensor *grouped(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *halves = loom_convolution_block(
        network, "a", x,
        (LoomFilter){12, .window = loom_square(3, 1, 1), .activation = LOOM_MISH, .groups = 2});
    return loom_convolution_block(network, "b", halves,
                                  (LoomFilter){6, .window = loom_square(1, 1, 0), .groups = 3});
}

static LoomTensor *unpadded_and_linear(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *small = loom_convolution(
        network, "a", x,
        (LoomFilter){4, loom_square(5, 1, 0), .bias = true, .activation = LOOM_LOGISTIC});
    return loom_convolution(network, "b", small, (LoomFilter){137, .bias = true, .linear = true});
}

static LoomTensor *inverted_residual(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *wide = loom_convolution_block(
        network, "a", x,
        (LoomFilter){72, .window = loom_square(1, 1, 0), .activation = LOOM_LEAKY});
    LoomTensor *bfloat16 =
        loom_convolution_block(network, "c", add_depthwise(network, "b", wide, 3, 1),
                               (LoomFilter){8, .window = loom_square(1, 1, 0)});
    return loom_sum(network, bfloat16, x, LOOM_IDENTITY);
}

/* In bfloat16 what lies between these blocks is in bfloat16. */
static LoomTensor *separable_chain(LoomNetwork *network, LoomTensor *x)
{
    x = loom_convolution_block(
        network, "a", x,
        (LoomFilter){48, .window = loom_square(1, 1, 0), .activation = LOOM_LEAKY});
    x = add_depthwise(network, "c", add_depthwise(network, "b", x, 3, 1), 3, 2);
    x = loom_convolution_block(
        network, "d", x, (LoomFilter){80, .window = loom_square(1, 1, 0), .activation = LOOM_SILU});
    return loom_convolution_block(network, "e", x,
                                  (LoomFilter){10, .window = loom_square(1, 1, 0)});
}

/* The sum is fused with a block that reads the same value as the shortcut. */
static LoomTensor *residual(LoomNetwork *network, LoomTensor *x)
{
    return loom_sum(
        network, x,
        loom_convolution_block(network, "a", x, (LoomFilter){32, .window = loom_square(3, 1, 1)}),
        LOOM_RELU);
}

static LoomTensor *pools_and_sum(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *first = loom_pool(network, x, (LoomPool){.window = loom_square(3, 2, 1)});
    LoomTensor *second =
        loom_pool(network, x, (LoomPool){.window = loom_square(2, 2, 0), .rounds_up = true});
    return loom_sum(network, first, second, LOOM_MISH);
}

static LoomTensor *padded_slice_averaged(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *padded = loom_padding(network, loom_slice(network, x, 2, 3), 8, 4);
    return loom_global_average(network, strided_silu_block(network, padded));
}

static LoomTensor *down_up_and_joined(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *coarse = loom_upsampling(network, strided_silu_block(network, x), 2);
    return loom_concatenation(network, (LoomTensor *[]){x, coarse, x}, 3);
}

static LoomTensor *squeezed_and_excited(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *factors = loom_convolution(network, "a", loom_global_average(network, x),
                                           (LoomFilter){19, .window = loom_square(1, 1, 0),
                                                        .bias = true, .activation = LOOM_LOGISTIC});
    return loom_slice(network, loom_product(network, x, factors), 2, 21);
}

static const LoomWindow odd = {{3, 2, 2, 1, 2}, {2, 1, 3, 0, 1}};

static LoomTensor *odd_windows(LoomNetwork *network, LoomTensor *x)
{
    x = loom_convolution_block(network, "a", x, (LoomFilter){70, odd, .activation = LOOM_GELU});
    return loom_convolution(network, "b", x,
                            (LoomFilter){70, odd, .groups = 70, .activation = LOOM_TANH});
}

static LoomTensor *wide_groups(LoomNetwork *network, LoomTensor *x)
{
    LoomFilter filter = {x->extent.channels, loom_square(3, 1, 1), .groups = 8, .bias = true};
    return loom_sum(network, loom_convolution(network, "a", x, filter), x, LOOM_IDENTITY);
}

static LoomTensor *every_activation(LoomNetwork *network, LoomTensor *x)
{
    static const float factor = 8;
    LoomTensor *parts[LOOM_GELU + 1];
    for (LoomActivation i = 0; i <= LOOM_GELU; i++)
        parts[i] = add_elementwise(network, FUNCTION_MULTIPLY, x,
                                   add_constant(network, (Extent){1, 1, 1}, &factor), i);
    return loom_concatenation(network, parts, COUNT_OF(parts));
}

static LoomTensor *every_function(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *positive = add_elementwise(network, FUNCTION_SAME, x, x, LOOM_LOGISTIC);
    LoomTensor *others[] = {loom_slice(network, positive, 1, 1),
                            loom_global_average(network, positive)};
    LoomTensor *parts[FUNCTION_SOFTPLUS], **next = parts;
    for (Function i = 0; i <= FUNCTION_SOFTPLUS; i++) {
        bool needs_positive = i == FUNCTION_POWER || i == FUNCTION_LOG || i == FUNCTION_ROOT;
        if (i != FUNCTION_SAME)
            *next++ = add_elementwise(network, i, needs_positive ? positive : x,
                                      i == FUNCTION_GATE ? x : others[i % 2], LOOM_IDENTITY);
    }
    return loom_concatenation(network, parts, COUNT_OF(parts));
}

static LoomTensor *averaged_and_interpolated(LoomNetwork *network, LoomTensor *x)
{
    x = loom_pool(network, x,
                  (LoomPool){odd, .average = true, .counts_padding = true, .rounds_up = true});
    x = loom_pool(network, x, (LoomPool){loom_square(3, 1, 1), .average = true});
    return add_interpolation(network, x, (LoomSensor){9, 4}, (Sampling){0.5, -0.25},
                             (Sampling){1.3, 0});
}

static LoomTensor *shuffled_blocks(LoomNetwork *network, LoomTensor *x)
{
    int32_t picks[41];
    for (int i = 0; i < 41; i++)
        picks[i] = i == 38 ? -1 : i / 2 + i % 2 * 47;
    return add_block_gather(network, x, (LoomSensor){2, 2}, picks, 41);
}

static LoomTensor *most_channels(LoomNetwork *network, LoomTensor *x)
{
    return loom_slice(network, x, 3, x->extent.channels - 5);
}

static LoomTensor *attention(LoomNetwork *network, LoomTensor *x)
{
    LoomTensor *scores = add_softmax(network, loom_slice(network, x, 1, x->extent.width));
    return add_matrix_product(network, scores, add_layer_norm(network, x, 0.01F));
}

typedef struct {
    const char *name;
    LoomTensor *(*build)(LoomNetwork *network, LoomTensor *input);
    Extent input;
} Row;

static const Row rows[] = {
    {"pointwise", pointwise, {5, 3, 19}},
    {"relu block", relu_block, {6, 5, 3}},
    {"strided silu block", strided_silu_block, {7, 6, 17}},
    {"winograd block", winograd_block, {14, 13, 32}},
    {"narrow winograd block", winograd_block, {9, 7, 18}},
    {"depthwise", depthwise, {5, 4, 21}},
    {"strided depthwise", strided_depthwise, {9, 8, 19}},
    {"depthwise that skips pixels", odd_depthwise, {7, 9, 70}},
    {"grouped", grouped, {5, 4, 6}},
    {"unpadded and linear", unpadded_and_linear, {7, 7, 2}},
    {"inverted residual", inverted_residual, {30, 19, 8}},
    {"chain of pointwise and depthwise blocks", separable_chain, {27, 19, 10}},
    {"residual", residual, {6, 5, 32}},
    {"pools and sum", pools_and_sum, {7, 6, 18}},
    {"padding, slice and average", padded_slice_averaged, {5, 3, 7}},
    {"upsampling and concatenation", down_up_and_joined, {6, 4, 3}},
    {"a slice of many channels", most_channels, {2, 1, 540}},
    {"scaling, and a slice past the end", squeezed_and_excited, {5, 3, 19}},
    {"uneven and dilated filters", odd_windows, {15, 9, 5}},
    {"groups in bundles", wide_groups, {11, 6, 48}},
    {"every activation", every_activation, {3, 2, 19}},
    {"every function, broadcast", every_function, {3, 2, 19}},
    {"average pools and interpolation", averaged_and_interpolated, {9, 8, 70}},
    {"a shuffle of blocks", shuffled_blocks, {6, 4, 20}},
    {"softmax, layer norm and matrix product", attention, {9, 2, 70}},
    {"lstm", loom_conv_lstm, {4, 3, 18}},
};

/* Several passes in a row, whose loss is the outputs weighed by `weights`. */
typedef struct {
    SeededParameters parameters;
    LoomPrecision precision;
    bool infers; /* it needs no gradients */
    LoomNetwork network;
    NetworkPass passes[PASSES];
    size_t input_floats, output_floats;
    float *inputs, *weights;
} Trial;

static double loss_of(Trial *trial)
{
    LoomError error;
    double loss = 0;
    MUST(network_prepare(&trial->network, &error));
    for (size_t pass = 0; pass < PASSES; pass++) {
        MUST(network_forward(&trial->network, &trial->passes[pass], &error));
        for (size_t i = 0; i < trial->output_floats; i++)
            loss += (double)((float *)trial->passes[pass].outputs[0])[i] *
                    trial->weights[pass * trial->output_floats + i];
    }
    return loss;
}

static void move(const LoomParameter *parameter, const float *direction, double distance)
{
    for (size_t i = 0; i < parameter->count; i++)
        parameter->values[i] += (float)(distance * direction[i]);
}

/* Compares the slope along a direction that is random but for its signs, the gradient's own. */
static void check_slope(Trial *trial, const char *what, const LoomParameter *parameter)
{
    const double step = 1e-3;
    float *direction = random_floats(&trial->parameters.arena, parameter->count, 3);
    double expected = 0;
    for (size_t i = 0; i < parameter->count; i++) {
        direction[i] = copysignf(direction[i], parameter->gradient[i]);
        expected += (double)direction[i] * parameter->gradient[i];
    }
    move(parameter, direction, step);
    double above = loss_of(trial);
    move(parameter, direction, -2 * step);
    double measured = (above - loss_of(trial)) / (2 * step);
    move(parameter, direction, step);
    if (fabs(measured - expected) > 0.01 * fabs(expected) + 0.02) {
        char cause[128];
        snprintf(cause, sizeof cause, "the slope is %g, the gradient says %g", measured, expected);
        suite_abandon(__FILE__, __LINE__, what, cause);
    }
    CU_PASS();
}

static void begin_network(Trial *trial, LoomError *error)
{
    trial->network = (LoomNetwork){.backend = &cpu_backend,
                                   .parameters = seeded_parameters(&trial->parameters),
                                   .precision = trial->precision,
                                   .gets_gradients = !trial->infers,
                                   .error = error};
}

static void begin_trial(Trial *trial, const Row *row, Mode mode)
{
    LoomError error;
    Arena *arena = &trial->parameters.arena;
    begin_network(trial, &error);
    LoomTensor *output = row->build(&trial->network, network_input(&trial->network, row->input));
    MUST(network_output(&trial->network, output));
    MUST(network_compile(&trial->network));
    MUST(network_prepare(&trial->network, &error));
    trial->input_floats = SAMPLES * extent_floats(row->input);
    trial->output_floats = SAMPLES * extent_floats(output->extent);
    trial->inputs = random_floats(arena, PASSES * trial->input_floats, 1);
    trial->weights = random_floats(arena, PASSES * trial->output_floats, 2);
    size_t bytes = network_pass_bytes(&trial->network, mode, SAMPLES);
    for (size_t pass = 0; pass < PASSES; pass++)
        trial->passes[pass] = (NetworkPass){mode,
                                            SAMPLES,
                                            pass == 0,
                                            {trial->inputs + pass * trial->input_floats},
                                            {random_floats(arena, trial->output_floats, 4)},
                                            .memory = arena_alloc(arena, bytes, &error)};
}

static void end_trial(Trial *trial)
{
    network_free(&trial->network);
    arena_free(&trial->parameters.arena);
}

/* Returns the input, with its gradient. */
static LoomParameter run_both_ways(Trial *trial, const Row *row, Mode mode)
{
    LoomError error;
    begin_trial(trial, row, mode);
    LoomParameter input = {PASSES * trial->input_floats, trial->inputs, NULL};
    input.gradient = random_floats(&trial->parameters.arena, input.count, 5);
    loss_of(trial);
    for (size_t pass = PASSES; pass-- > 0;)
        MUST(network_backward(&trial->network, &trial->passes[pass],
                              (const float *[]){trial->weights + pass * trial->output_floats},
                              (float *[]){input.gradient + pass * trial->input_floats}, &error));
    return input;
}

static void check_gradients(const Row *row, Mode mode)
{
    Trial trial = {0};
    LoomParameter input = run_both_ways(&trial, row, mode);
    check_slope(&trial, row->name, &input);
    for (size_t i = 0; i < trial.parameters.count; i++) {
        char what[2 * PARAMETER_NAME_BYTES];
        snprintf(what, sizeof what, "%s, %s", row->name, trial.parameters.names[i]);
        if (trial.parameters.list[i].gradient)
            check_slope(&trial, what, &trial.parameters.list[i]);
    }
    end_trial(&trial);
}

TEST(gradients_under_batch_statistics_match_finite_differences)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_gradients(&rows[i], MODE_LEARN);
}

TEST(gradients_under_running_statistics_match_finite_differences)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_gradients(&rows[i], MODE_FROZEN);
}

TEST(inference_equals_the_frozen_pass)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Trial frozen = {0};
        Trial inferred = {0};
        begin_trial(&frozen, &rows[i], MODE_FROZEN);
        begin_trial(&inferred, &rows[i], MODE_INFER);
        CU_ASSERT_DOUBLE_EQUAL(loss_of(&inferred), loss_of(&frozen), 1e-3);
        end_trial(&frozen);
        end_trial(&inferred);
    }
}

/* By norm, since rounding moves a few activations across their kink. */
static bool is_near(const float *actual, const float *expected, size_t count, double share)
{
    double errors = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        errors += pow(actual[i] - expected[i], 2);
        squares += pow(expected[i], 2);
    }
    return errors <= share * share * squares;
}

static void compare_with_plain_loops(const Row *row)
{
    static const double tolerances[] = {[LOOM_FLOAT32] = 1e-5,
                                        [LOOM_BFLOAT16] = 0.02,
                                        [LOOM_INT8] = 0.03,
                                        [LOOM_INT8_CALIBRATED] = 0.03};
    LoomError error;
    Trial plain = {0};
    const float *expected = NULL;
    begin_network(&plain, &error);
    MUST(row->build(&plain.network, network_input(&plain.network, row->input)));
    for (LoomPrecision precision = 0; precision < COUNT_OF(tolerances); precision++) {
        Trial trial = {.precision = precision, .infers = true};
        begin_trial(&trial, row, MODE_INFER);
        MUST(network_forward(&trial.network, trial.passes, &error));
        size_t floats = trial.output_floats / SAMPLES;
        expected = expected
                       ? expected
                       : plain_forward(&plain.network, trial.inputs + trial.input_floats / SAMPLES);
        if (!is_near((float *)trial.passes->outputs[0] + floats, expected, floats,
                     tolerances[precision]))
            suite_abandon(__FILE__, __LINE__, row->name, "it differs from plain loops");
        CU_PASS();
        end_trial(&trial);
    }
    end_trial(&plain);
}

TEST(every_precision_matches_plain_loops)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        compare_with_plain_loops(&rows[i]);
}

TEST(bfloat16_is_near_float32)
{
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        Mode mode = i % 2 ? MODE_LEARN : MODE_FROZEN;
        Trial fine = {0};
        Trial coarse = {.precision = LOOM_BFLOAT16};
        LoomParameter expected = run_both_ways(&fine, &rows[i / 2], mode);
        LoomParameter actual = run_both_ways(&coarse, &rows[i / 2], mode);
        REQUIRE(is_near(coarse.passes[0].outputs[0], fine.passes[0].outputs[0], fine.output_floats,
                        0.02));
        REQUIRE(is_near(actual.gradient, expected.gradient, actual.count, 0.15));
        for (size_t k = 0; k < fine.parameters.count; k++) {
            const LoomParameter *weight = &fine.parameters.list[k];
            if (strstr(fine.parameters.names[k], "conv.weight"))
                REQUIRE(is_near(coarse.parameters.list[k].gradient, weight->gradient, weight->count,
                                0.15));
        }
        end_trial(&fine);
        end_trial(&coarse);
    }
}

/* Mostly pointwise and depthwise blocks, whose channels often fill vectors, so that many sums are
 * in bfloat16. */
static LoomTensor *random_chain(LoomNetwork *network, LoomTensor *x)
{
    uint64_t seed = extent_floats(x->extent);
    for (char name[] = "a"; *name < 'f'; ++*name) {
        LoomFilter filter = {random_between(&seed, 1, 5) * 16, loom_square(1, 1, 0),
                             .activation = (LoomActivation)random_between(&seed, 0, LOOM_GELU)};
        filter.channels -= random_between(&seed, 0, 2) ? 0 : random_between(&seed, 1, 15);
        int kind = random_between(&seed, 0, 4);
        if (kind >= 2) {
            int size = random_between(&seed, 0, 1) ? 3 : random_between(&seed, 1, 5);
            int stride = random_between(&seed, 0, 1) ? 1 : random_between(&seed, 2, 3);
            int zeros = random_between(&seed, size / 2, size - 1);
            filter.window =
                loom_square(size, stride, random_between(&seed, 0, 2) ? size / 2 : zeros);
        }
        if (kind >= 3)
            filter.channels = filter.groups = x->extent.channels;
        x = loom_convolution_block(network, name, x, filter);
    }
    return x;
}

/* Runs a row on fresh cores. Unless `stale` is 0, their scratch memory begins full of that byte. */
static LoomParameter run_on_cores(Trial *trial, const Row *row, int count, int stale)
{
    const size_t bytes = 4 << 20;
    LoomError error;
    Cores *cores = cores_new(count, &error);
    MUST(cores);
    Cores *usual = cores_pause();
    cores_take(cores);
    if (stale)
        memset(cores_scratch(bytes), stale, bytes);
    LoomParameter input = run_both_ways(trial, row, MODE_LEARN);
    cores_give(cores);
    cores_resume(usual);
    cores_free(cores);
    return input;
}

TEST(no_bit_depends_on_the_cores_or_on_stale_scratch_memory)
{
    uint64_t seed = 1;
    for (int round = 0; round < 40; round++) {
        Row row = {.build = random_chain};
        row.input.width = random_between(&seed, 1, 24);
        row.input.height = random_between(&seed, 1, 24);
        row.input.channels = random_between(&seed, 1, 40);
        Trial alone = {.precision = round % 4 ? LOOM_BFLOAT16 : LOOM_FLOAT32}, split = alone;
        LoomParameter expected = run_on_cores(&alone, &row, 1, 0xFF); /* not a number */
        LoomParameter actual = run_on_cores(&split, &row, 3, 0);
        REQUIRE(is_near(split.passes[0].outputs[0], alone.passes[0].outputs[0], alone.output_floats,
                        0));
        REQUIRE(is_near(actual.gradient, expected.gradient, actual.count, 0));
        for (size_t k = 0; k < alone.parameters.count; k++) {
            const LoomParameter *own = &alone.parameters.list[k];
            REQUIRE(!own->gradient ||
                    is_near(split.parameters.list[k].gradient, own->gradient, own->count, 0));
        }
        end_trial(&alone);
        end_trial(&split);
    }
}
