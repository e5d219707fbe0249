/* Comparisons and choices. True is 1 and false is 0, and neither passes a gradient. */
#include "model/onnx/import.h"

enum {
    SWAPPED = 1,
    NEGATED = 2,
};

static Value whole_scalar(Import *import, double number)
{
    Value value = scalar(import, number);
    value.whole = true;
    return value;
}

static Value is_positive(Import *import, Value value)
{
    Value one = whole_scalar(import, 1), result = combined(import, FUNCTION_GATE, &one, &value);
    result.whole = true;
    return result;
}

static Value negated(Import *import, Value truth)
{
    Value one = whole_scalar(import, 1);
    return combined(import, FUNCTION_SUBTRACT, &one, &truth);
}

Value is_nonzero(Import *import, Value value)
{
    return is_positive(import, combined(import, FUNCTION_ABS, &value, &value));
}

static Value read_greater(Import *import)
{
    bool swapped = import->variant & SWAPPED;
    Value result = is_positive(import, combined(import, FUNCTION_SUBTRACT, input(import, swapped),
                                                input(import, !swapped)));
    return import->variant & NEGATED ? negated(import, result) : result;
}

static Value read_equal(Import *import)
{
    Value difference = combined(import, FUNCTION_SUBTRACT, input(import, 0), input(import, 1));
    return negated(import, is_nonzero(import, difference));
}

static Value read_not(Import *import)
{
    return negated(import, *input(import, 0));
}

static Value read_connective(Import *import)
{
    return combined(import, import->variant, input(import, 0), input(import, 1));
}

static Value read_where(Import *import)
{
    Value otherwise = negated(import, *input(import, 0));
    Value if_so = combined(import, FUNCTION_GATE, input(import, 1), input(import, 0));
    Value if_not = combined(import, FUNCTION_GATE, input(import, 2), &otherwise);
    return combined(import, FUNCTION_ADD, &if_so, &if_not);
}

static Value read_sign(Import *import)
{
    Value *value = input(import, 0), above = is_positive(import, *value);
    Value below = is_positive(import, with_number(import, FUNCTION_MULTIPLY, *value, -1));
    Value sign = combined(import, FUNCTION_SUBTRACT, &above, &below);
    sign.whole = value->whole;
    return sign;
}

/* Every place but those of the maximum is pushed past the end, and the least one is left. */
static Value read_argmax(Import *import)
{
    Value *value = input(import, 0);
    int rank = value->shape.rank;
    int axis = axis_of(import, integer_attribute(import, "axis", 0), rank);
    if (integer_attribute(import, "select_last_index", 0))
        refuse(import, "evloom finds only the first of equal maxima");
    Shape along = {rank - axis, {value->shape.sizes[axis], 1, 1, 1, 1, 1, 1, 1}};
    double *places = allocate(import, (size_t)along.sizes[0], sizeof *places);
    for (int i = 0; i < along.sizes[0]; i++)
        places[i] = i;
    Value largest = reduced(import, LARGEST, value, 1U << axis);
    Value lower = is_positive(import, combined(import, FUNCTION_SUBTRACT, &largest, value));
    Value pushed = with_number(import, FUNCTION_MULTIPLY, lower, along.sizes[0]);
    Value numbers = constant_of(import, along, places, false);
    pushed = combined(import, FUNCTION_ADD, &pushed, &numbers);
    Value first = without_axes(import, reduced(import, SMALLEST, &pushed, 1U << axis), 1U << axis);
    first.whole = true;
    return first;
}

const Operator logic_operators[] = {
    {"And", read_connective, FUNCTION_SMALLER},
    {"ArgMax", read_argmax, 0},
    {"Equal", read_equal, 0},
    {"Greater", read_greater, 0},
    {"GreaterOrEqual", read_greater, SWAPPED | NEGATED},
    {"Less", read_greater, SWAPPED},
    {"LessOrEqual", read_greater, NEGATED},
    {"Not", read_not, 0},
    {"Or", read_connective, FUNCTION_LARGER},
    {"Sign", read_sign, 0},
    {"Where", read_where, 0},
    {0},
};
