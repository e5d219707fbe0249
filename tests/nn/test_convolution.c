#include <math.h>

#include "base/numbers.h"
#include "nn/convolution.h"
#include "nn/fold.h"
#include "nn/plain_convolution.h"
#include "nn/winograd.h"
#include "support/floats.h"
#include "support/suite.h"

/* Values that bfloat16 holds exactly, so that it must give what float32 gives. */
static float *coarse_floats(Arena *arena, size_t count, uint64_t seed)
{
    float *values = random_floats(arena, count, seed);
    for (size_t i = 0; i < count; i++)
        values[i] = roundf(values[i] * 128) / 128;
    return values;
}

static void compare_at(bool bfloat16, Geometry shape, size_t samples)
{
    LoomError error;
    Arena arena = {0};
    size_t ins = samples * shape.height * shape.width * shape.bins * shape.inputs;
    size_t outs =
        samples * output_height(&shape) * output_width(&shape) * shape.bins * shape.outputs;
    size_t weights = fan_in(&shape) * shape.outputs;
    float *(*operand)(Arena *, size_t, uint64_t) = bfloat16 ? coarse_floats : random_floats;
    PlainConvolution plain = {
        operand(&arena, ins, 1),       operand(&arena, weights, 2),
        operand(&arena, outs, 3),      arena_alloc(&arena, outs * sizeof(float), &error),
        random_floats(&arena, ins, 4), random_floats(&arena, weights, 5)};
    plain_convolution(&shape, samples, &plain);
    Epilogue epilogue = {random_floats(&arena, shape.outputs, 6),
                         random_floats(&arena, shape.outputs, 7), LOOM_RELU};
    for (size_t i = 0; i < outs; i++) {
        size_t channel = i % shape.outputs;
        plain.output[i] =
            fmaxf(plain.output[i] * epilogue.scale[channel] + epilogue.shift[channel], 0);
    }

    Convolution convolution = {shape, .bfloat16 = bfloat16};
    float *output = random_floats(&arena, outs, 8);
    float *input_gradient = random_floats(&arena, ins, 4);
    float *weight_gradient = random_floats(&arena, weights, 5);
    MUST(convolution_prepare(&convolution, plain.weights, PASS_FORWARD | PASS_BACKWARD, &error));
    MUST(convolution_forward(&convolution, samples, plain.input, &(Finish){.epilogue = epilogue},
                             output, &error));
    MUST(convolution_backward_input(&convolution, samples, plain.output_gradient, true,
                                    input_gradient, &error));
    MUST(convolution_backward_weights(&convolution, samples, plain.input, plain.output_gradient,
                                      weight_gradient, &error));
    double share =
        bfloat16 && winograd_suits(&shape) ? 0.03 : 2e-5; /* its transforms are rounded */
    EXPECT_FLOATS("output", output, plain.output, outs, share);
    EXPECT_FLOATS("input gradient", input_gradient, plain.input_gradient, ins, share);
    EXPECT_FLOATS("weight gradient", weight_gradient, plain.weight_gradient, weights, share);
    convolution_free(&convolution);
    arena_free(&arena);
}

static void compare_with_plain_loops(Geometry shape, size_t samples)
{
    compare_at(false, shape, samples);
    if (isa_has_bfloat16())
        compare_at(true, shape, samples);
}

TEST(random_shapes_match_plain_loops)
{
    uint64_t seed = 1;
    for (int round = 0; round < 80; round++) {
        Geometry shape = {0};
        shape.width = random_between(&seed, 1, 30);
        shape.height = random_between(&seed, 1, 30);
        shape.bins = random_between(&seed, 1, 2);
        shape.inputs = random_between(&seed, 1, 20);
        shape.outputs = random_between(&seed, 1, 20);
        shape.size = random_between(&seed, 1, 5);
        shape.stride = random_between(&seed, 1, 3);
        shape.trim = shape.size / 2 - random_between(&seed, 0, shape.size - 1);
        shape.width = MAX(shape.width, shape.size);
        shape.height = MAX(shape.height, shape.size);
        compare_with_plain_loops(shape, (size_t)random_between(&seed, 1, 3));
    }
}

TEST(winograd_matches_plain_loops)
{
    const Geometry shapes[] = {{21, 14, 1, 32, 48, 3, 1, 0},
                               {9, 7, 3, 41, 35, 3, 1, 0},
                               {7, 5, 1, 150, 230, 3, 1, 0},
                               {5, 6, 1, 290, 250, 3, 1, 0},
                               {33, 30, 1, 32, 33, 3, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        REQUIRE(winograd_suits(&shapes[i]));
        compare_with_plain_loops(shapes[i], 2);
    }
}

TEST(folding_matches_plain_loops)
{
    const Geometry shapes[] = {{23, 18, 1, 18, 64, 7, 2, 0},
                               {9, 11, 1, 3, 33, 3, 1, 0},
                               {12, 13, 1, 5, 32, 5, 3, 2},
                               {11, 10, 1, 2, 40, 2, 3, 0}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        REQUIRE(fold_suits(&shapes[i]));
        compare_with_plain_loops(shapes[i], 2);
    }
}

TEST(wide_outputs_match_plain_loops)
{
    compare_with_plain_loops((Geometry){15, 13, 1, 50, 512, 1, 1, 0}, 1);
    compare_with_plain_loops((Geometry){6, 5, 1, 7, 300, 3, 2, 0}, 2);
    compare_with_plain_loops((Geometry){21, 13, 1, 66, 134, 3, 2, 0}, 3);
}
