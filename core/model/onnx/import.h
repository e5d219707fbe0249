/*
 * What the parts of the ONNX reader share. It turns each node into layers of a Model.
 *
 * All its memory is in the model's arena. So refuse() can jump straight back to
 * model_read_onnx(), and no function here returns a failure.
 */
#ifndef MODEL_ONNX_IMPORT_H
#define MODEL_ONNX_IMPORT_H

#include <search.h>
#include <setjmp.h>

#include "base/numbers.h"
#include "model/model.h"
#include "onnx.pb-c.h"

enum {
    ONNX_RANK = 8,
    ONNX_MAX_VALUES = 1 << 28,  /* in a tensor */
    BYTES_PER_STORED_BYTE = 12, /* the memory that reading a file may take, beyond a fixed part */
    CONSTANT = -2,              /* in place of a layer's number */
    PADDING = INT32_MIN,        /* in place of an offset: the value is zero */
};

typedef struct {
    int rank;
    int sizes[ONNX_RANK];
} Shape;

/*
 * A tensor of the file, for one sample, as a view of a layer's output or of constants. Its element
 * [i][j]... lies at base + offsets[0][i] + offsets[1][j]... Operators that only move values change
 * these tables, and nothing is copied until a layer needs it in some layout.
 */
typedef struct {
    Shape shape;
    const int32_t *offsets[ONNX_RANK];
    int32_t base;
    int layer;
    const float *floats; /* a constant has one of these two */
    const double *doubles;
    bool whole; /* its type is an integer's */
} Value;

/* What goes by a name in the graph. */
typedef struct {
    Value *value; /* NULL until its node has been read, or it is first used */
    const Onnx__Tensor *initializer;
    const Shape *state; /* of an input after the first */
    int state_layer;
    struct Visit *producer; /* while the nodes are sorted */
    bool needed;
} Named;

typedef struct Import Import;

typedef struct {
    const char *name;
    Value (*read)(Import *import); /* gives the node's first output */
    int variant;
} Operator;

/* Each ends with {0}. */
extern const Operator arithmetic_operators[], filter_operators[], indexing_operators[],
    logic_operators[], movement_operators[], reduction_operators[], resizing_operators[];

struct Import {
    Model *model;
    LoomError *error;
    jmp_buf refusal;
    size_t bytes_left;
    struct hsearch_data names;
    int64_t version; /* of the operator set */
    int batch;       /* that the file was exported for */
    const Onnx__Node *node;
    int variant;
};

/* ---- import.c: memory, and the node in hand ----------------------------------------------- */

_Noreturn void refuse(Import *import, const char *format, ...) LOOM_PRINTF(2);

/* Ends the refusal of a model that is sound. */
#define TRY_PYTHON                                                                                 \
    ". A Python node can run this model with ONNX Runtime or PyTorch: see docs/python.md"

/* Zeroed. */
void *allocate(Import *import, size_t count, size_t bytes);

/* NULL if the file gives none. */
static inline const Onnx__Shape *port_shape(const Onnx__Port *port)
{
    return port->type && port->type->tensor ? port->type->tensor->shape : NULL;
}

Named *named(Import *import, const char *name);
Value *value_named(Import *import, const char *name);
void give(Import *import, size_t output, Value value);

bool has_input(const Import *import, size_t index);
Value *input(Import *import, size_t index);

/* NULL if the node has none of this name. */
const Onnx__Attribute *attribute(const Import *import, const char *name);
int integer_attribute(const Import *import, const char *name, int fallback);
float number_attribute(const Import *import, const char *name, float fallback);
const char *text_attribute(const Import *import, const char *name, const char *fallback);

typedef struct {
    size_t count;
    const int *items; /* cut to the range of +-INT32_MAX */
} Integers;

/* The attribute, or the input that took its place in a later operator set, or else none. */
Integers integers(Import *import, const char *name, size_t index);
double number_of(Import *import, const char *name, size_t index, double fallback);
#define NO_INPUT SIZE_MAX

/* A negative axis counts from the end. */
int axis_of(Import *import, int axis, int rank);

/* A bit for each. */
unsigned axes_of(Import *import, Integers axes, int rank);

/* ---- tensors.c ---------------------------------------------------------------------------- */

Value read_tensor(Import *import, const Onnx__Tensor *tensor);

/* Whether an element type is an integer's, or else a floating one. It refuses any other. */
bool is_whole_type(Import *import, int type);

/* ---- views.c ------------------------------------------------------------------------------ */

/* It refuses a shape past the limits. */
size_t count_of(Import *import, Shape shape);

/* A constant in C's order. Set its data. */
Value dense_value(Import *import, Shape shape);
Value constant_of(Import *import, Shape shape, const double *doubles, bool whole);
Value scalar(Import *import, double number);

/* The offsets of some axes that count as one. */
int32_t *merged_offsets(Import *import, const Value *value, const int *axes, int count);

/* A constant's elements in C's order. */
const double *doubles_of(Import *import, const Value *value);
const float *floats_of(Import *import, const Value *value);

/* Along an axis, place i takes the old one (start + i * step), or places[i], which may be -1. */
Value sliced(Import *import, Value value, int axis, int start, int step, int count);
Value picked(Import *import, Value value, int axis, const int *places, int count);

Value transposed(Value value, const int *order);
Value reshaped(Import *import, Value value, Shape shape);

/* NumPy's broadcasting. */
Shape common_shape(Import *import, Shape first, Shape second);
Value with_rank(Value value, int rank);
Value expanded(Import *import, Value value, Shape shape);

/* ---- layout.c ----------------------------------------------------------------------------- */

enum {
    ROWS,
    COLUMNS,
    CHANNELS,
    SIDES
};

/* Which axes, the slowest first, make up each side of a layer's output. */
typedef struct {
    int counts[SIDES];
    int axes[SIDES][ONNX_RANK];
} Layout;

/* For PyTorch's [N, C, H, W] or [N, C, W]. */
Layout image_layout(int rank);

/* C's order, with the last axis as the channels. */
Layout plain_layout(int rank);

/* The first for four axes with one sample, and else the second. Outputs and states have it. */
Layout port_layout(Shape shape);

/* The one that spares a copy, if any does. */
Layout own_layout(Import *import, const Value *value);

/* Nearly its own, but the axes whose bits are set are the channels, in their order. */
Layout layout_with_channels(Import *import, const Value *value, unsigned axes);

Extent extent_in(Layout layout, Shape shape);
Extent layer_extent(const Import *import, int layer);

/* Whether its offsets count up from 0 in this layout. */
bool is_in_order(const Value *value, Layout layout);

/* Whether it also is all of a layer's output. That layer's extent may be another. */
bool lies_in(Import *import, const Value *value, Layout layout);

/* The layer that holds the value in this layout. If it adds one, the value then refers to that. */
int place(Import *import, Value *value, Layout layout);

/* Appends a layer whose output has this shape and layout. */
Value emit(Import *import, ModelLayer layer, Shape shape, Layout layout);

Value view_of(Import *import, int layer, Shape shape, Layout layout);

/* ---- The operators that others are made of ------------------------------------------------ */

Value combined(Import *import, Function function, Value *first, Value *second);
Value with_number(Import *import, Function function, Value value, double number);
Value is_nonzero(Import *import, Value value);

/* It reorders `parts`. */
Value concatenated(Import *import, Value **parts, size_t count, int axis);

typedef enum {
    MEAN,
    SUM,
    LARGEST,
    SMALLEST,
    ABSOLUTE_SUM,
    LENGTH,
    PRODUCT,
} Reduction;

/* The axes stay, with the size 1, and without_axes() drops them unless the node has `keepdims`. */
Value reduced(Import *import, Reduction reduction, Value *value, unsigned axes);
Value without_axes(Import *import, Value value, unsigned axes);

/* ---- simplify.c and conventions.c --------------------------------------------------------- */

/* Fuses layers, drops those that nothing needs, and makes `output` the last. */
void simplify(Import *import, int output);

/* For a file that leaves its size open: the one that Ultralytics trained it at, or a common one. */
LoomSensor usual_size(Import *import, const Onnx__Model *file);

/* Recognises detectors and classifiers, and how they expect their frames. */
void follow_conventions(Import *import, const Onnx__Model *file);

#endif
