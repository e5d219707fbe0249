/* The operators that work value by value. On constants they are worked out at once. */
#include <math.h>
#include <string.h>

#include "model/onnx/import.h"

/* After Function's values come those that evloom has only for constants. */
enum {
    MODULO = FUNCTION_SOFTPLUS + 1,
    FLOOR,
    CEILING,
    SINE,
    COSINE,
};

static double worked_out(int function, double a, double b, bool whole)
{
    switch (function) {
    case FUNCTION_ADD:
        return a + b;
    case FUNCTION_SUBTRACT:
        return a - b;
    case FUNCTION_MULTIPLY:
        return a * b;
    case FUNCTION_DIVIDE:
        return whole ? trunc(a / b) : a / b;
    case FUNCTION_LARGER:
        return fmax(a, b);
    case FUNCTION_SMALLER:
        return fmin(a, b);
    case FUNCTION_GATE:
        return b > 0 ? a : 0;
    case FUNCTION_POWER:
        return pow(a, b);
    case FUNCTION_ROOT:
        return sqrt(a);
    case FUNCTION_ABS:
        return fabs(a);
    case MODULO:
        return a - floor(a / b) * b;
    case FLOOR:
        return floor(a);
    case CEILING:
        return ceil(a);
    default:
        return function == SINE ? sin(a) : cos(a);
    }
}

static const double *spread(Import *import, const Value *value, Shape shape)
{
    Value whole = expanded(import, *value, shape);
    return doubles_of(import, &whole);
}

static Value work_out(Import *import, int function, const Value *first, const Value *second)
{
    Shape shape = common_shape(import, first->shape, second->shape);
    double *a = (double *)spread(import, first, shape);
    const double *b = spread(import, second, shape);
    for (size_t i = count_of(import, shape); i-- > 0;) {
        double result = worked_out(function, a[i], b[i], first->whole);
        a[i] = first->whole ? result : (float)result;
    }
    return constant_of(import, shape, a, first->whole);
}

/* A layer broadcasts a whole side or none of it. So any other side is spread out first. */
static int place_term(Import *import, Value *value, Shape shape, Layout layout)
{
    Value term = with_rank(*value, shape.rank);
    Shape wanted = term.shape;
    for (int side = 0; side < SIDES; side++) {
        bool varies = false;
        for (int i = 0; i < layout.counts[side]; i++)
            varies |= wanted.sizes[layout.axes[side][i]] > 1;
        for (int i = 0; varies && i < layout.counts[side]; i++)
            wanted.sizes[layout.axes[side][i]] = shape.sizes[layout.axes[side][i]];
    }
    if (value->shape.rank == shape.rank &&
        count_of(import, wanted) == count_of(import, value->shape))
        return place(import, value, layout);
    term = expanded(import, term, wanted);
    return place(import, &term, layout);
}

static bool leads(Import *import, const Value *value, Shape shape)
{
    return value->layer != CONSTANT && count_of(import, value->shape) == count_of(import, shape);
}

Value combined(Import *import, Function function, Value *first, Value *second)
{
    bool simple =
        function <= FUNCTION_POWER || function == FUNCTION_ROOT || function == FUNCTION_ABS;
    if (simple && first->layer == CONSTANT && second->layer == CONSTANT)
        return work_out(import, (int)function, first, second);
    Shape shape = common_shape(import, first->shape, second->shape);
    Value leader = with_rank(leads(import, first, shape) ? *first : *second, shape.rank);
    Layout layout =
        leads(import, &leader, shape) ? own_layout(import, &leader) : port_layout(shape);
    ModelLayer layer = {MODEL_ELEMENTWISE, .source_count = 2, .function = function};
    layer.sources[0] = place_term(import, first, shape, layout);
    layer.sources[1] = place_term(import, second, shape, layout);
    if (function == FUNCTION_ADD && extents_equal(layer_extent(import, layer.sources[0]),
                                                  layer_extent(import, layer.sources[1])))
        layer.type = MODEL_SUM;
    Value result = emit(import, layer, shape, layout);
    result.whole = first->whole && second->whole;
    return result;
}

Value with_number(Import *import, Function function, Value value, double number)
{
    Value second = scalar(import, number);
    return combined(import, function, &value, &second);
}

static Value applied(Import *import, Function function, LoomActivation activation, Value *value)
{
    Layout layout = own_layout(import, value);
    ModelLayer layer = {MODEL_ELEMENTWISE, .sources = {place(import, value, layout)},
                        .source_count = 1, .activation = activation, .function = function};
    return emit(import, layer, value->shape, layout);
}

static Value read_function_of_many(Import *import)
{
    if (!has_input(import, 1))
        return *input(import, 0);
    Value result = combined(import, import->variant, input(import, 0), input(import, 1));
    if (import->variant == FUNCTION_DIVIDE && result.layer != CONSTANT &&
        (input(import, 0)->whole || input(import, 1)->whole))
        refuse(import, "evloom divides integers only if they are constants" TRY_PYTHON);
    for (size_t i = 2; i < import->node->n_inputs; i++)
        result = combined(import, import->variant, &result, input(import, i));
    return result;
}

static Value read_function_of_one(Import *import)
{
    Value *value = input(import, 0);
    return value->layer == CONSTANT ? combined(import, import->variant, value, value)
                                    : applied(import, import->variant, LOOM_IDENTITY, value);
}

static Value read_shape_arithmetic(Import *import)
{
    if (integer_attribute(import, "fmod", 0))
        refuse(import, "evloom has no fmod");
    return work_out(import, import->variant, input(import, 0), input(import, has_input(import, 1)));
}

static Value read_power(Import *import)
{
    Value *base = input(import, 0), *exponent = input(import, 1);
    if (exponent->layer == CONSTANT && exponent->shape.rank <= base->shape.rank &&
        count_of(import, exponent->shape) == 1 && *doubles_of(import, exponent) == 2)
        return combined(import, FUNCTION_MULTIPLY, base, base);
    return combined(import, FUNCTION_POWER, base, exponent);
}

static Value read_negation(Import *import)
{
    return with_number(import, FUNCTION_MULTIPLY, *input(import, 0), -1);
}

static Value read_reciprocal(Import *import)
{
    Value one = scalar(import, 1);
    return combined(import, FUNCTION_DIVIDE, &one, input(import, 0));
}

static Value read_activation(Import *import)
{
    if (number_attribute(import, "alpha", 1) != 1)
        refuse(import, "evloom has it only with alpha=1");
    return applied(import, FUNCTION_SAME, import->variant, input(import, 0));
}

static Value read_leaky(Import *import)
{
    float slope = number_attribute(import, "alpha", 0.01F);
    return slope == 0.1F ? applied(import, FUNCTION_SAME, LOOM_LEAKY, input(import, 0))
                         : with_number(import, FUNCTION_PRELU, *input(import, 0), slope);
}

/* Elu, or with the variant 1 Selu. */
static Value read_elu(Import *import)
{
    float alpha = number_attribute(import, "alpha", import->variant ? 1.67326319F : 1);
    Value result = with_number(import, FUNCTION_ELU, *input(import, 0), alpha);
    return import->variant ? with_number(import, FUNCTION_MULTIPLY, result,
                                         number_attribute(import, "gamma", 1.05070102F))
                           : result;
}

static Value read_celu(Import *import)
{
    float alpha = number_attribute(import, "alpha", 1);
    Value scaled = with_number(import, FUNCTION_DIVIDE, *input(import, 0), alpha);
    return with_number(import, FUNCTION_MULTIPLY, with_number(import, FUNCTION_ELU, scaled, 1),
                       alpha);
}

static Value clipped(Import *import, Value *value, double lowest, double highest)
{
    if (lowest == 0 && highest == 6 && value->layer != CONSTANT)
        return applied(import, FUNCTION_SAME, LOOM_RELU6, value);
    Value result =
        lowest > -INFINITY ? with_number(import, FUNCTION_LARGER, *value, lowest) : *value;
    return highest < INFINITY ? with_number(import, FUNCTION_SMALLER, result, highest) : result;
}

static Value read_clip(Import *import)
{
    return clipped(import, input(import, 0), number_of(import, "min", 1, -INFINITY),
                   number_of(import, "max", 2, INFINITY));
}

static Value read_hard_sigmoid(Import *import)
{
    float slope = number_attribute(import, "alpha", 0.2F);
    float middle = number_attribute(import, "beta", 0.5F);
    if (fabsf(6 * slope - 1) < 1e-6F && middle == 0.5F)
        return applied(import, FUNCTION_SAME, LOOM_HARD_SIGMOID, input(import, 0));
    Value line = with_number(import, FUNCTION_MULTIPLY, *input(import, 0), slope);
    line = with_number(import, FUNCTION_ADD, line, middle);
    return clipped(import, &line, 0, 1);
}

/* The approximation is x * sigmoid(2 * sqrt(2 / pi) * (x + 0.044715 * x^3)). */
static Value read_gelu(Import *import)
{
    Value *x = input(import, 0);
    if (strcmp(text_attribute(import, "approximate", "none"), "tanh") != 0)
        return applied(import, FUNCTION_SAME, LOOM_GELU, x);
    const double factor = 2 * sqrt(2 / M_PI);
    Value gate = combined(import, FUNCTION_MULTIPLY, x, x);
    gate = with_number(import, FUNCTION_MULTIPLY, gate, 0.044715 * factor);
    gate = with_number(import, FUNCTION_ADD, gate, factor);
    gate = combined(import, FUNCTION_MULTIPLY, &gate, x);
    gate = applied(import, FUNCTION_SAME, LOOM_LOGISTIC, &gate);
    return combined(import, FUNCTION_MULTIPLY, x, &gate);
}

const Operator arithmetic_operators[] = {
    {"Abs", read_function_of_one, FUNCTION_ABS},
    {"Add", read_function_of_many, FUNCTION_ADD},
    {"Ceil", read_shape_arithmetic, CEILING},
    {"Celu", read_celu, 0},
    {"Clip", read_clip, 0},
    {"Cos", read_shape_arithmetic, COSINE},
    {"Div", read_function_of_many, FUNCTION_DIVIDE},
    {"Elu", read_elu, 0},
    {"Erf", read_function_of_one, FUNCTION_ERF},
    {"Exp", read_function_of_one, FUNCTION_EXP},
    {"Floor", read_shape_arithmetic, FLOOR},
    {"Gelu", read_gelu, 0},
    {"HardSigmoid", read_hard_sigmoid, 0},
    {"HardSwish", read_activation, LOOM_HARD_SWISH},
    {"LeakyRelu", read_leaky, 0},
    {"Log", read_function_of_one, FUNCTION_LOG},
    {"Max", read_function_of_many, FUNCTION_LARGER},
    {"Min", read_function_of_many, FUNCTION_SMALLER},
    {"Mish", read_activation, LOOM_MISH},
    {"Mod", read_shape_arithmetic, MODULO},
    {"Mul", read_function_of_many, FUNCTION_MULTIPLY},
    {"Neg", read_negation, 0},
    {"PRelu", read_function_of_many, FUNCTION_PRELU},
    {"Pow", read_power, 0},
    {"Reciprocal", read_reciprocal, 0},
    {"Relu", read_activation, LOOM_RELU},
    {"Selu", read_elu, 1},
    {"Sigmoid", read_activation, LOOM_LOGISTIC},
    {"Sin", read_shape_arithmetic, SINE},
    {"Softplus", read_function_of_one, FUNCTION_SOFTPLUS},
    {"Sqrt", read_function_of_one, FUNCTION_ROOT},
    {"Sub", read_function_of_many, FUNCTION_SUBTRACT},
    {"Sum", read_function_of_many, FUNCTION_ADD},
    {"Swish", read_activation, LOOM_SILU},
    {"Tanh", read_activation, LOOM_TANH},
    {0},
};
