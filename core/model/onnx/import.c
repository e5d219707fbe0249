#include "model/onnx/import.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    BLOCK_BYTES = 4 * MEMORY_ALIGNMENT /* about what an arena's block costs beyond its contents */
};

void refuse(Import *import, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(import->error->text, sizeof import->error->text, format, arguments);
    va_end(arguments);
    const Onnx__Node *node = import->node;
    if (node)
        loom_fail_in(import->error, "node \"%.100s\" (%.60s)",
                     *node->name || !node->n_outputs ? node->name : *node->outputs, node->type);
    longjmp(import->refusal, 1);
}

void *allocate(Import *import, size_t count, size_t bytes)
{
    if (count > import->bytes_left / bytes || count * bytes + BLOCK_BYTES > import->bytes_left)
        refuse(import, "its constants and shapes need far more memory than the file's size");
    import->bytes_left -= count * bytes + BLOCK_BYTES;
    LoomError error;
    void *memory = arena_alloc(&import->model->arena, count * bytes, &error);
    if (!memory)
        refuse(import, "%s", error.text);
    return memory;
}

Named *named(Import *import, const char *name)
{
    ENTRY *entry;
    if (!hsearch_r((ENTRY){(char *)name, NULL}, ENTER, &entry, &import->names))
        refuse(import, "it has too many names");
    if (!entry->data)
        entry->data = allocate(import, 1, sizeof(Named));
    return entry->data;
}

static Value *kept(Import *import, Value value)
{
    count_of(import, value.shape);
    return memcpy(allocate(import, 1, sizeof value), &value, sizeof value);
}

/* A state's layer comes only where it is first read, so that a cut may lie before it. */
Value *value_named(Import *import, const char *name)
{
    Named *entry = named(import, name);
    if (!entry->value && entry->initializer)
        entry->value = kept(import, read_tensor(import, entry->initializer));
    if (!entry->value && entry->state) {
        entry->value = kept(import, emit(import, (ModelLayer){.type = MODEL_STATE}, *entry->state,
                                         port_layout(*entry->state)));
        entry->state_layer = entry->value->layer;
    }
    if (!entry->value)
        refuse(import, "nothing that evloom can run gives the value \"%.100s\"", name);
    return entry->value;
}

void give(Import *import, size_t output, Value value)
{
    Named *entry = named(import, import->node->outputs[output]);
    if (entry->value || entry->initializer || entry->state)
        refuse(import, "its output's name is taken");
    entry->value = kept(import, value);
}

bool has_input(const Import *import, size_t index)
{
    return index < import->node->n_inputs && *import->node->inputs[index];
}

Value *input(Import *import, size_t index)
{
    if (!has_input(import, index))
        refuse(import, "it lacks input %zu", index);
    return value_named(import, import->node->inputs[index]);
}

const Onnx__Attribute *attribute(const Import *import, const char *name)
{
    for (size_t i = 0; i < import->node->n_attributes; i++)
        if (strcmp(import->node->attributes[i]->name, name) == 0)
            return import->node->attributes[i];
    return NULL;
}

static int narrowed(double number)
{
    return (int)fmin(fmax(number, -INT32_MAX), INT32_MAX);
}

int integer_attribute(const Import *import, const char *name, int fallback)
{
    const Onnx__Attribute *found = attribute(import, name);
    return found ? narrowed((double)found->integer) : fallback;
}

float number_attribute(const Import *import, const char *name, float fallback)
{
    const Onnx__Attribute *found = attribute(import, name);
    return found ? found->number : fallback;
}

const char *text_attribute(const Import *import, const char *name, const char *fallback)
{
    const Onnx__Attribute *found = attribute(import, name);
    return found ? found->text : fallback;
}

Integers integers(Import *import, const char *name, size_t index)
{
    const Onnx__Attribute *found = *name ? attribute(import, name) : NULL;
    if (!found && !has_input(import, index))
        return (Integers){0};
    size_t count = found ? found->n_integers : count_of(import, input(import, index)->shape);
    const double *given = found ? NULL : doubles_of(import, input(import, index));
    int *items = allocate(import, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = narrowed(found ? (double)found->integers[i] : given[i]);
    return (Integers){count, items};
}

double number_of(Import *import, const char *name, size_t index, double fallback)
{
    if (!has_input(import, index))
        return number_attribute(import, name, (float)fallback);
    Value value = reshaped(import, *input(import, index), (Shape){0});
    return *doubles_of(import, &value);
}

int axis_of(Import *import, int axis, int rank)
{
    if (axis < -rank || axis >= rank)
        refuse(import, "a tensor of %d axes has no axis %d", rank, axis);
    return axis < 0 ? axis + rank : axis;
}

unsigned axes_of(Import *import, Integers axes, int rank)
{
    unsigned bits = 0;
    for (size_t i = 0; i < axes.count; i++) {
        unsigned bit = 1U << axis_of(import, axes.items[i], rank);
        if (bits & bit)
            refuse(import, "it names axis %d twice", axes.items[i]);
        bits |= bit;
    }
    return bits;
}
