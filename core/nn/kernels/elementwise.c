#include "nn/kernels/elementwise.h"

#include <math.h>

#include "base/numbers.h"
#include "nn/kernels/activation.h"

#define FOR_VECTORS(count)                                                                         \
    for (size_t at = 0, left = MIN(count, LANES); at < (count);                                    \
         at += LANES, left = MIN((count)-at, LANES))

/* The functions that have no form on vectors. */
static Floats by_lane(Function function, Floats a, Floats b)
{
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = function == FUNCTION_POWER ? powf(a[lane], b[lane])
                  : function == FUNCTION_LOG ? logf(a[lane])
                                             : fmaxf(a[lane], 0) + log1pf(expf(-fabsf(a[lane])));
    return a;
}

INLINE Floats value_of(Function function, Floats a, Floats b)
{
    switch (function) {
    case FUNCTION_ADD:
        return a + b;
    case FUNCTION_SUBTRACT:
        return a - b;
    case FUNCTION_MULTIPLY:
        return a * b;
    case FUNCTION_DIVIDE:
        return a / b;
    case FUNCTION_LARGER:
        return larger(b, a);
    case FUNCTION_SMALLER:
        return smaller(b, a);
    case FUNCTION_GATE:
        return choose(b > 0, a, splat(0));
    case FUNCTION_PRELU:
        return choose(a > 0, a, a * b);
    case FUNCTION_ELU:
        return choose(a > 0, a, b * (exponential(a) - 1));
    case FUNCTION_SAME:
        return a;
    case FUNCTION_EXP:
        return exponential(a);
    case FUNCTION_ROOT:
        return square_root(a);
    case FUNCTION_ERF:
        return error_function(a);
    case FUNCTION_ABS:
        return larger(-a, a);
    default:
        return by_lane(function, a, b);
    }
}

typedef struct {
    Floats by_a, by_b;
} Slopes;

static Slopes slopes_of(Function function, Floats a, Floats b, Floats y)
{
    Floats one = splat(1), zero = splat(0);
    switch (function) {
    case FUNCTION_ADD:
        return (Slopes){one, one};
    case FUNCTION_SUBTRACT:
        return (Slopes){one, -one};
    case FUNCTION_MULTIPLY:
        return (Slopes){b, a};
    case FUNCTION_DIVIDE:
        return (Slopes){1 / b, -y / b};
    case FUNCTION_LARGER:
    case FUNCTION_SMALLER:
        return (Slopes){choose(y == a, one, zero), choose(y == a, zero, one)};
    case FUNCTION_GATE:
        return (Slopes){choose(b > 0, one, zero), zero};
    case FUNCTION_POWER:
        return (Slopes){b * by_lane(function, a, b - 1),
                        choose(a > 0, y * by_lane(FUNCTION_LOG, a, a), zero)};
    case FUNCTION_PRELU:
        return (Slopes){choose(a > 0, one, b), smaller(a, zero)};
    case FUNCTION_ELU:
        return (Slopes){choose(a > 0, one, y + b), exponential(smaller(a, zero)) - 1};
    case FUNCTION_SAME:
        return (Slopes){one, zero};
    case FUNCTION_EXP:
        return (Slopes){y, zero};
    case FUNCTION_LOG:
        return (Slopes){1 / a, zero};
    case FUNCTION_ROOT:
        return (Slopes){0.5F / y, zero};
    case FUNCTION_ERF:
        return (Slopes){(float)M_2_SQRTPI * exponential(-a * a), zero};
    case FUNCTION_ABS:
        return (Slopes){choose(a < 0, -one, one), zero};
    default:
        return (Slopes){sigmoid(a), zero};
    }
}

INLINE Floats load_term(Term term, size_t row, size_t at, size_t left)
{
    const float *values = term.values + row * term.pitch;
    return term.scalar ? splat(*values) : load_some(values + at, (int)left);
}

INLINE void forward_as(Function function, Elementwise work, float *result)
{
    for (size_t row = 0; row < work.rows; row++, result += work.count)
        FOR_VECTORS (work.count) {
            Floats value = value_of(function, load_term(work.a, row, at, left),
                                    load_term(work.b, row, at, left));
            store_some(result + at, work.activation ? activated(work.activation, value) : value,
                       (int)left);
        }
}

static void forward(const Elementwise *work, float *result)
{
    if (work->function == FUNCTION_ADD)
        forward_as(FUNCTION_ADD, *work, result);
    else if (work->function == FUNCTION_MULTIPLY)
        forward_as(FUNCTION_MULTIPLY, *work, result);
    else
        forward_as(work->function, *work, result);
}

INLINE Floats first_lanes(Floats values, size_t count)
{
    return choose(lane_numbers() < (int)count, values, splat(0));
}

INLINE void add_to_term(Term term, size_t row, size_t at, size_t left, Floats gradient)
{
    if (term.scalar)
        term.gradient[row * term.pitch] += lane_sum(first_lanes(gradient, left));
    else
        add_to(term.gradient + row * term.pitch + at, gradient, (int)left);
}

static void backward(const Elementwise *whole, const float *gradient)
{
    Elementwise work = *whole;
    for (size_t row = 0; row < work.rows; row++, gradient += work.count)
        FOR_VECTORS (work.count) {
            Floats a = load_term(work.a, row, at, left), b = load_term(work.b, row, at, left);
            Floats y = value_of(work.function, a, b), back = load_some(gradient + at, (int)left);
            back = is_hinge(work.activation) ? back_through_hinge(leak_of(work.activation), y, back)
                                             : back * activation_slope(work.activation, y);
            Slopes slopes = slopes_of(work.function, a, b, y);
            add_to_term(work.a, row, at, left, back * slopes.by_a);
            add_to_term(work.b, row, at, left, back * slopes.by_b);
        }
}

static void add_scaled(size_t count, float factor, const float *restrict from, float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static void add_products(size_t count, const float *first, const float *second, float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] += first[i] * second[i];
}

static float dot(size_t count, const float *first, const float *second)
{
    Floats sums = {0};
    FOR_VECTORS (count)
        sums += load_some(first + at, (int)left) * load_some(second + at, (int)left);
    return lane_sum(sums);
}

static void softmax(size_t count, const float *x, float *y)
{
    float largest = x[0];
    for (size_t i = 1; i < count; i++)
        largest = MAX(largest, x[i]);
    Floats sums = {0};
    FOR_VECTORS (count) {
        Floats power = exponential(load_some(x + at, (int)left) - largest);
        sums += first_lanes(power, left);
        store_some(y + at, power, (int)left);
    }
    float factor = 1 / lane_sum(sums);
    for (size_t i = 0; i < count; i++)
        y[i] *= factor;
}

static float standardise(size_t count, float epsilon, const float *x, float *y)
{
    Floats sums = {0};
    FOR_VECTORS (count)
        sums += load_some(x + at, (int)left);
    float mean = lane_sum(sums) / (float)count;
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] - mean;
    float factor = 1 / sqrtf(dot(count, y, y) / (float)count + epsilon);
    for (size_t i = 0; i < count; i++)
        y[i] *= factor;
    return factor;
}

const ElementwiseKernels KERNELS(elementwise) = {.forward = forward,
                                                 .backward = backward,
                                                 .add_scaled = add_scaled,
                                                 .add_products = add_products,
                                                 .dot = dot,
                                                 .softmax = softmax,
                                                 .standardise = standardise};
