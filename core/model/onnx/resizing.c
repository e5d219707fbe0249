/* Resize, and the Upsample that it replaced. */
#include <math.h>
#include <string.h>

#include "model/onnx/import.h"

/* For each axis. */
typedef struct {
    Shape shape;
    double scales[ONNX_RANK];
} Target;

static bool is_early(const Import *import)
{
    return import->version < 11;
}

static Target target_of(Import *import, Shape from)
{
    Integers axes = integers(import, "axes", NO_INPUT), sizes = integers(import, "", 3);
    const Value *scales = sizes.count ? NULL : input(import, is_early(import) ? 1 : 2);
    size_t count = axes.count ? axes.count : (size_t)from.rank;
    if ((scales ? count_of(import, scales->shape) : sizes.count) != count)
        refuse(import, "it needs a scale or a size for each axis");
    const double *factors = scales ? doubles_of(import, scales) : NULL;
    Target target = {from, {1, 1, 1, 1, 1, 1, 1, 1}};
    for (size_t i = 0; i < count; i++) {
        int axis = axis_of(import, axes.count ? axes.items[i] : (int)i, from.rank);
        if (!axis && !factors && sizes.items[i] == import->batch)
            continue;
        double size =
            factors ? floorf((float)factors[i] * (float)from.sizes[axis]) : (double)sizes.items[i];
        if (!from.sizes[axis] || !(size >= 1 && size <= ONNX_MAX_VALUES))
            refuse(import, "it cannot make %d places into %g", from.sizes[axis], size);
        target.shape.sizes[axis] = (int)size;
        target.scales[axis] = factors ? factors[i] : size / from.sizes[axis];
    }
    count_of(import, target.shape);
    return target;
}

static Sampling sampling_of(Import *import, Shape from, const Target *target, int axis)
{
    const char *mode = text_attribute(import, "coordinate_transformation_mode",
                                      is_early(import) ? "asymmetric" : "half_pixel");
    double step = 1 / target->scales[axis];
    int size = target->shape.sizes[axis];
    if (strcmp(mode, "align_corners") == 0)
        return (Sampling){size > 1 ? (from.sizes[axis] - 1.0) / (size - 1) : 0, 0};
    bool pytorch = strcmp(mode, "pytorch_half_pixel") == 0;
    if (strcmp(mode, "asymmetric") == 0 || (pytorch && size == 1))
        return (Sampling){step, 0};
    if (!pytorch && strcmp(mode, "half_pixel") != 0)
        refuse(import, "evloom does not resize with the coordinates \"%.60s\"", mode);
    return (Sampling){step, step / 2 - 0.5};
}

static Value nearest(Import *import, Value value, const Target *target)
{
    const char *rounding =
        text_attribute(import, "nearest_mode", is_early(import) ? "floor" : "round_prefer_floor");
    const double slack = 1e-9; /* so that a place that is exactly whole counts as such */
    bool rounds = strncmp(rounding, "round", strlen("round")) == 0;
    bool up = (strstr(rounding, "ceil") != NULL) != rounds;
    for (int axis = 0; axis < value.shape.rank; axis++) {
        Sampling sampling = sampling_of(import, value.shape, target, axis);
        int count = target->shape.sizes[axis];
        int *places = allocate(import, (size_t)count, sizeof *places);
        for (int i = 0; i < count; i++) {
            double at = i * sampling.step + sampling.start;
            at = up ? ceil(at - 0.5 * rounds - slack) : floor(at + 0.5 * rounds + slack);
            places[i] = (int)fmin(fmax(at, 0), value.shape.sizes[axis] - 1);
        }
        value = picked(import, value, axis, places, count);
    }
    return value;
}

/* Keys's kernel. */
static double cubic_weight(double distance, double a)
{
    return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                         : a * (((distance - 5) * distance + 8) * distance - 4);
}

/* A weighted sum of four views. */
static Value cubic_along(Import *import, Value value, Sampling sampling, int axis, int count)
{
    double a = number_attribute(import, "cubic_coeff_a", -0.75F);
    Value sum = {0};
    for (int tap = 0; tap < 4; tap++) {
        int *places = allocate(import, (size_t)count, sizeof *places);
        double *weights = allocate(import, (size_t)count, sizeof *weights);
        for (int i = 0; i < count; i++) {
            double at = i * sampling.step + sampling.start, place = floor(at) - 1 + tap;
            places[i] = (int)fmin(fmax(place, 0), value.shape.sizes[axis] - 1);
            weights[i] = cubic_weight(fabs(at - place), a);
        }
        Value term = picked(import, value, axis, places, count);
        Value weight = constant_of(import, (Shape){4 - axis, {count, 1}}, weights, false);
        term = combined(import, FUNCTION_MULTIPLY, &term, &weight);
        sum = tap ? combined(import, FUNCTION_ADD, &sum, &term) : term;
    }
    return sum;
}

static Value cubic(Import *import, Value value, const Target *target)
{
    for (int axis = 2; axis < 4; axis++)
        value = cubic_along(import, value, sampling_of(import, value.shape, target, axis), axis,
                            target->shape.sizes[axis]);
    return value;
}

static Value read_resize(Import *import)
{
    Value *value = input(import, 0);
    Shape from = value->shape;
    Target target = target_of(import, from);
    const char *mode = text_attribute(import, "mode", "nearest");
    if (strcmp(text_attribute(import, "keep_aspect_ratio_policy", "stretch"), "stretch") != 0)
        refuse(import, "evloom resizes only to the sizes as they are given");
    if (strcmp(mode, "nearest") == 0)
        return nearest(import, *value, &target);
    if (integer_attribute(import, "antialias", 0) ||
        integer_attribute(import, "exclude_outside", 0) || from.rank != 4 || from.sizes[0] != 1 ||
        target.scales[0] != 1 || target.scales[1] != 1)
        refuse(import, "evloom interpolates only images, and without antialiasing" TRY_PYTHON);
    if (strcmp(mode, "cubic") == 0)
        return cubic(import, *value, &target);
    if (strcmp(mode, "linear") != 0)
        refuse(import, "ONNX has no mode \"%.60s\"", mode);
    ModelLayer layer = {
        MODEL_INTERPOLATION, .sources = {place(import, value, image_layout(4))}, .source_count = 1,
        .sampling = {sampling_of(import, from, &target, 3), sampling_of(import, from, &target, 2)}};
    return emit(import, layer, target.shape, image_layout(4));
}

const Operator resizing_operators[] = {
    {"Resize", read_resize, 0}, {"Upsample", read_resize, 0}, {0}};
