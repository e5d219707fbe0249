/* Reading and writing at constant places, as PyTorch exports adaptive pools and `x[a:b] = y`. */
#include "model/onnx/import.h"

/* The first input as rows, one for each place in its leading axes, and the rows that are named. */
typedef struct {
    Value rows;
    int *named;
    int count;
    Shape shape; /* of the named rows together */
} Selection;

static Selection selection_of(Import *import)
{
    Value *value = input(import, 0);
    Shape from = value->shape, shape = input(import, 1)->shape;
    int depth = shape.rank ? shape.sizes[--shape.rank] : 0;
    if (depth < 1 || depth > from.rank || shape.rank + from.rank - depth > ONNX_RANK ||
        integer_attribute(import, "batch_dims", 0))
        refuse(import, "its indices must name places in the leading axes");
    Selection selection = {.count = (int)count_of(import, shape)};
    Integers indices = integers(import, "", 1);
    selection.named = allocate(import, (size_t)selection.count, sizeof(int));
    for (size_t i = 0; i < indices.count; i++) {
        int size = from.sizes[i % depth], index = indices.items[i];
        if (index < -size || index >= size)
            refuse(import, "an axis of %d places has no place %d", size, index);
        int *row = &selection.named[i / depth];
        *row = *row * size + (index < 0 ? index + size : index);
    }
    Shape flat = {2, {1, 1}};
    for (int axis = 0; axis < from.rank; axis++) {
        flat.sizes[axis >= depth] *= from.sizes[axis];
        if (axis >= depth)
            shape.sizes[shape.rank++] = from.sizes[axis];
    }
    selection.shape = shape;
    selection.rows = reshaped(import, *value, flat);
    return selection;
}

static Value read_gather_nd(Import *import)
{
    Selection selection = selection_of(import);
    return reshaped(import, picked(import, selection.rows, 0, selection.named, selection.count),
                    selection.shape);
}

/* The new rows go behind the old ones, and each row of the result is picked from both. */
static Value read_scatter_nd(Import *import)
{
    if (*text_attribute(import, "reduction", "none") != 'n')
        refuse(import, "evloom can only replace values");
    Selection selection = selection_of(import);
    int count = selection.rows.shape.sizes[0];
    Value updates = reshaped(import, *input(import, 2),
                             (Shape){2, {selection.count, selection.rows.shape.sizes[1]}});
    Value both = concatenated(import, (Value *[]){&selection.rows, &updates}, 2, 0);
    int *places = allocate(import, (size_t)count, sizeof *places);
    for (int i = 0; i < count; i++)
        places[i] = i;
    for (int i = 0; i < selection.count; i++)
        places[selection.named[i]] = count + i;
    return reshaped(import, picked(import, both, 0, places, count), input(import, 0)->shape);
}

const Operator indexing_operators[] = {
    {"GatherND", read_gather_nd, 0}, {"ScatterND", read_scatter_nd, 0}, {0}};
