/* Every dense layer's gradients against finite differences. A new layer is one more row. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/layers.h"
#include "support/floats.h"
#include "support/seeded_parameters.h"
#include "support/suite.h"

enum {
    SAMPLES = 2,
    PASSES = 3
};

static Value *pointwise(Network *network, Value *x)
{
    return add_convolution(network, "a", x, (Filter){5, 1, 1, .bias = true});
}

static Value *relu_block(Network *network, Value *x)
{
    return add_block(network, "a", x, (Filter){18, 3, 1, true, .activation = ACTIVATION_RELU});
}

static Value *strided_silu_block(Network *network, Value *x)
{
    return add_block(network, "a", x, (Filter){7, 3, 2, .activation = ACTIVATION_SILU});
}

static Value *winograd_block(Network *network, Value *x)
{
    return add_block(network, "a", x, (Filter){33, 3, 1, .activation = ACTIVATION_SILU});
}

static Value *add_depthwise(Network *network, const char *name, Value *x, int size, int stride)
{
    int channels = x->extent.channels;
    return add_block(
        network, name, x,
        (Filter){channels, size, stride, .activation = ACTIVATION_LEAKY, .groups = channels});
}

static Value *depthwise(Network *network, Value *x)
{
    return add_convolution(network, "a", x, (Filter){21, 3, 1, true, .groups = 21});
}

static Value *strided_depthwise(Network *network, Value *x)
{
    return add_depthwise(network, "b", add_depthwise(network, "a", x, 3, 2), 5, 1);
}

static Value *odd_depthwise(Network *network, Value *x)
{
    return add_block(network, "a", x,
                     (Filter){70, 2, 3, .activation = ACTIVATION_MISH, .trim = 1, .groups = 70});
}

static Value *grouped(Network *network, Value *x)
{
    Value *halves =
        add_block(network, "a", x, (Filter){12, 3, 1, .activation = ACTIVATION_MISH, .groups = 2});
    return add_block(network, "b", halves, (Filter){6, 1, 1, .groups = 3});
}

static Value *unpadded_and_linear(Network *network, Value *x)
{
    Value *small =
        add_convolution(network, "a", x, (Filter){4, 5, 1, true, ACTIVATION_LOGISTIC, .trim = 2});
    return add_convolution(network, "b", small, (Filter){9, 3, 1, true, .trim = 1, .flat = true});
}

static Value *inverted_residual(Network *network, Value *x)
{
    Value *wide = add_block(network, "a", x, (Filter){72, 1, 1, .activation = ACTIVATION_LEAKY});
    Value *narrow = add_block(network, "c", add_depthwise(network, "b", wide, 3, 1),
                              (Filter){8, 1, .stride = 1});
    return add_sum(network, narrow, x, ACTIVATION_NONE);
}

/* In bfloat16 what lies between these blocks is narrow. */
static Value *light_chain(Network *network, Value *x)
{
    x = add_block(network, "a", x, (Filter){48, 1, 1, .activation = ACTIVATION_LEAKY});
    x = add_depthwise(network, "c", add_depthwise(network, "b", x, 3, 1), 3, 2);
    x = add_block(network, "d", x, (Filter){80, 1, 1, .activation = ACTIVATION_SILU});
    return add_block(network, "e", x, (Filter){10, 1, .stride = 1});
}

/* The sum is fused with a block that reads the same value as the shortcut. */
static Value *residual(Network *network, Value *x)
{
    return add_sum(network, x, add_block(network, "a", x, (Filter){32, 3, .stride = 1}),
                   ACTIVATION_RELU);
}

static Value *pools_and_sum(Network *network, Value *x)
{
    Value *first = add_max_pool(network, x, (PoolWindow){3, 2, 2});
    Value *second = add_max_pool(network, x, (PoolWindow){2, 2, 1});
    return add_sum(network, first, second, ACTIVATION_MISH);
}

static Value *padded_slice_averaged(Network *network, Value *x)
{
    Value *padded = add_padding(network, add_slice(network, x, 2, 3), 4);
    return add_average(network, strided_silu_block(network, padded));
}

static Value *down_up_and_joined(Network *network, Value *x)
{
    Value *coarse = add_upsampling(network, strided_silu_block(network, x), 2);
    return add_concatenation(network, (Value *[]){x, coarse, x}, 3);
}

static Value *squeezed_and_excited(Network *network, Value *x)
{
    Value *factors = add_convolution(network, "a", add_average(network, x),
                                     (Filter){19, 1, 1, true, .activation = ACTIVATION_LOGISTIC});
    return add_slice(network, add_scaling(network, x, factors), 2, 21);
}

typedef struct {
    const char *name;
    Value *(*build)(Network *network, Value *input);
    Extent input;
} Row;

static const Row rows[] = {
    {"pointwise", pointwise, {5, 3, 19}},
    {"relu block", relu_block, {6, 5, 3}},
    {"strided silu block", strided_silu_block, {7, 6, 17}},
    {"winograd block", winograd_block, {14, 13, 32}},
    {"depthwise", depthwise, {5, 4, 21}},
    {"strided depthwise", strided_depthwise, {9, 8, 19}},
    {"depthwise that skips pixels", odd_depthwise, {7, 9, 70}},
    {"grouped", grouped, {5, 4, 6}},
    {"unpadded and linear", unpadded_and_linear, {7, 7, 2}},
    {"inverted residual", inverted_residual, {30, 19, 8}},
    {"chain of light blocks", light_chain, {27, 19, 10}},
    {"residual", residual, {6, 5, 32}},
    {"pools and sum", pools_and_sum, {7, 6, 18}},
    {"padding, slice and average", padded_slice_averaged, {5, 3, 7}},
    {"upsampling and concatenation", down_up_and_joined, {6, 4, 3}},
    {"scaling, and a slice past the end", squeezed_and_excited, {5, 3, 19}},
    {"lstm", add_lstm, {4, 3, 18}},
};

/* Several passes in a row, whose loss is the outputs weighed by `weights`. */
typedef struct {
    SeededParameters parameters;
    bool bfloat16;
    Network network;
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
            loss += (double)trial->passes[pass].outputs[0][i] *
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

static void begin_trial(Trial *trial, const Row *row, Mode mode)
{
    LoomError error;
    Arena *arena = &trial->parameters.arena;
    trial->network =
        (Network){seeded_parameters(&trial->parameters), true, &error, .bfloat16 = trial->bfloat16};
    Value *output = row->build(&trial->network, network_input(&trial->network, row->input));
    MUST(network_output(&trial->network, output));
    trial->network.error = NULL;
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
                                            arena_alloc(arena, bytes, &error)};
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

TEST(bfloat16_is_near_float32)
{
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        Mode mode = i % 2 ? MODE_LEARN : MODE_FROZEN;
        Trial fine = {0};
        Trial coarse = {.bfloat16 = true};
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

/* Mostly light blocks, whose channels often fill vectors, so that many sums are narrow. */
static Value *random_chain(Network *network, Value *x)
{
    uint64_t seed = extent_floats(x->extent);
    for (char name[] = "a"; *name < 'f'; ++*name) {
        Filter filter = {random_between(&seed, 1, 5) * 16, 1, 1,
                         .activation = (Activation)random_between(&seed, 0, ACTIVATION_LOGISTIC)};
        filter.channels -= random_between(&seed, 0, 2) ? 0 : random_between(&seed, 1, 15);
        int kind = random_between(&seed, 0, 4);
        if (kind >= 2) {
            filter.size = random_between(&seed, 0, 1) ? 3 : random_between(&seed, 1, 5);
            filter.stride = random_between(&seed, 0, 1) ? 1 : random_between(&seed, 2, 3);
            int zeros = random_between(&seed, filter.size / 2, filter.size - 1);
            filter.trim = random_between(&seed, 0, 2) ? 0 : filter.size / 2 - zeros;
        }
        if (kind >= 3)
            filter.channels = filter.groups = x->extent.channels;
        x = add_block(network, name, x, filter);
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
        Trial alone = {.bfloat16 = round % 4}, split = alone;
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
