/* From an ONNX file to a Model: one of its outputs, and the state that it carries on. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text_file.h"
#include "graph/nearest.h"
#include "model/onnx/import.h"

enum {
    FIXED_BYTES = 256 << 20, /* of memory, for tables and constants */
    MOST_NODES = 1 << 16,
    OLDEST_VERSION = 9,
};

static void *allocate_for_parser(void *import, size_t bytes)
{
    return allocate(import, bytes, 1);
}

static void leave_to_arena(void *import, void *memory)
{
    (void)import;
    (void)memory;
}

static const Operator *find_operator(const Onnx__Node *node)
{
    const Operator *const tables[] = {arithmetic_operators, filter_operators,   indexing_operators,
                                      logic_operators,      movement_operators, reduction_operators,
                                      resizing_operators};
    bool standard = !*node->domain || strcmp(node->domain, "ai.onnx") == 0;
    for (size_t i = 0; standard && i < COUNT_OF(tables); i++)
        for (const Operator *row = tables[i]; row->name; row++)
            if (strcmp(row->name, node->type) == 0)
                return row;
    return NULL;
}

static bool is_needed(Import *import, const Onnx__Node *node)
{
    for (size_t i = 0; i < node->n_outputs; i++)
        if (*node->outputs[i] && named(import, node->outputs[i])->needed)
            return true;
    return false;
}

typedef struct Visit {
    Onnx__Node *node;
    struct Visit *reader; /* the one that waits for it */
    size_t next_input;
    bool begun;
} Visit;

/* Moves a node that comes too late before its first reader. Converters to float16 leave such. */
static void sort_nodes(Import *import, const Onnx__Graph *graph)
{
    Visit *visits = allocate(import, graph->n_nodes, sizeof *visits);
    for (size_t index = 0; index < graph->n_nodes; index++) {
        const Onnx__Node *node = visits[index].node = graph->nodes[index];
        for (size_t i = 0; i < node->n_outputs; i++)
            if (*node->outputs[i])
                named(import, node->outputs[i])->producer = &visits[index];
    }
    Onnx__Node **sorted = graph->nodes;
    for (size_t index = 0; index < graph->n_nodes; index++)
        for (Visit *visit = visits[index].begun ? NULL : &visits[index]; visit;) {
            visit->begun = true;
            if (visit->next_input == visit->node->n_inputs) {
                *sorted++ = visit->node;
                visit = visit->reader;
                continue;
            }
            Visit *producer = named(import, visit->node->inputs[visit->next_input++])->producer;
            if (producer && !producer->begun) {
                producer->reader = visit;
                visit = producer;
            }
        }
}

/* Unknown operators are found first, since they are the likeliest cause of any other trouble. */
static void read_nodes(Import *import, const Onnx__Graph *graph)
{
    for (size_t index = graph->n_nodes; index-- > 0;)
        if (is_needed(import, graph->nodes[index]))
            for (size_t i = 0; i < graph->nodes[index]->n_inputs; i++)
                named(import, graph->nodes[index]->inputs[i])->needed = true;
    for (size_t index = 0; index < graph->n_nodes; index++)
        if (is_needed(import, import->node = graph->nodes[index]) && !find_operator(import->node))
            refuse(import, "evloom has no such operator" TRY_PYTHON);
    for (size_t index = 0; index < graph->n_nodes; index++) {
        const Operator *row = find_operator(import->node = graph->nodes[index]);
        if (!row || !is_needed(import, import->node))
            continue;
        import->variant = row->variant;
        give(import, 0, row->read(import));
    }
    import->node = NULL;
}

/* 0 where the file leaves a size open. */
static Shape declared_shape(Import *import, const Onnx__Port *port)
{
    const Onnx__Shape *given = port_shape(port);
    if (!given || !given->n_dimensions || given->n_dimensions > ONNX_RANK ||
        is_whole_type(import, port->type->tensor->element))
        refuse(import, "input \"%.100s\" must be a tensor of floats with a shape", port->name);
    Shape shape = {.rank = (int)given->n_dimensions};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = (int)MIN(MAX(given->dimensions[axis]->size, 0), INT32_MAX);
    return shape;
}

static void take_image(Import *import, const Onnx__Model *file, const Onnx__Port *port)
{
    Model *model = import->model;
    Shape shape = declared_shape(import, port);
    if (shape.rank != 4 || !shape.sizes[1])
        refuse(import, "its first input must be [N, C, H, W], with a known number of channels");
    if (!shape.sizes[2])
        shape.sizes[2] =
            model->input.height ? model->input.height : usual_size(import, file).height;
    if (!shape.sizes[3])
        shape.sizes[3] = model->input.width ? model->input.width : usual_size(import, file).width;
    import->batch = MAX(shape.sizes[0], 1);
    shape.sizes[0] = 1;
    if (MAX(shape.sizes[2], shape.sizes[3]) > LOOM_MAX_SIDE || shape.sizes[1] > MODEL_MAX_CHANNELS)
        refuse(import, "its input may have at most %d pixels a side, and %d channels",
               LOOM_MAX_SIDE, MODEL_MAX_CHANNELS);
    model->input = extent_in(image_layout(4), shape);
    Value *value = named(import, port->name)->value = allocate(import, 1, sizeof *value);
    *value = view_of(import, MODEL_INPUT, shape, image_layout(4));
}

static void take_state(Import *import, const Onnx__Port *port)
{
    Shape *shape = allocate(import, 1, sizeof *shape);
    *shape = declared_shape(import, port);
    if (!shape->sizes[0] || shape->sizes[0] == import->batch)
        shape->sizes[0] = 1;
    if (!count_of(import, *shape))
        refuse(import, "the state \"%.100s\" needs fixed sizes", port->name);
    named(import, port->name)->state = shape;
}

static void carry_state(Import *import, const Onnx__Port *from, const Onnx__Port *to)
{
    const Named *state = named(import, to->name);
    if (!state->value || !state->state)
        return;
    Value *value = value_named(import, from->name);
    if (value->shape.rank != state->state->rank ||
        memcmp(value->shape.sizes, state->state->sizes, value->shape.rank * sizeof(int)) != 0)
        refuse(import, "input \"%.100s\" is a state, so output \"%.100s\" must have its shape",
               to->name, from->name);
    int layer = place(import, value, port_layout(value->shape));
    import->model->layers.items[state->state_layer].carried = layer;
}

/* A name comes before a number, since exporters name outputs by numbers too. */
static const char *choose_output(Import *import, const Onnx__Graph *graph)
{
    const char *wanted = *import->model->result ? import->model->result : (*graph->outputs)->name;
    Nearest nearest = {.wanted = wanted};
    for (size_t i = 0; i < graph->n_outputs; i++) {
        if (strcmp(graph->outputs[i]->name, wanted) == 0)
            return wanted;
        nearest_offer(&nearest, graph->outputs[i]->name);
    }
    size_t number = wanted[strspn(wanted, "0123456789")] ? SIZE_MAX : strtoul(wanted, NULL, 10);
    if (number >= graph->n_outputs) {
        LoomError cause;
        nearest_fail(&nearest, &cause, "none of its %zu outputs is \"%.100s\"", graph->n_outputs,
                     wanted);
        refuse(import, "%s", cause.text);
    }
    return graph->outputs[number]->name;
}

/* Each input after the first is a state, whose next values are the last outputs, in order. */
static void read_graph(Import *import, const Onnx__Model *file)
{
    const Onnx__Graph *graph = file->graph;
    for (size_t i = 0; i < graph->n_initializers; i++)
        named(import, graph->initializers[i]->name)->initializer = graph->initializers[i];
    const Onnx__Port **inputs = allocate(import, graph->n_inputs, sizeof(Onnx__Port *));
    size_t count = 0;
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (!named(import, graph->inputs[i]->name)->initializer)
            inputs[count++] = graph->inputs[i];
    if (!count || !graph->n_outputs || count - 1 > graph->n_outputs)
        refuse(import, "it needs an input and an output, and an output for each further input, "
                       "which is a recurrent state");
    Onnx__Port **next_states = graph->outputs + graph->n_outputs - (count - 1);
    take_image(import, file, inputs[0]);
    const char *result = choose_output(import, graph);
    named(import, result)->needed = true;
    for (size_t i = 1; i < count; i++) {
        take_state(import, inputs[i]);
        named(import, next_states[i - 1]->name)->needed = true;
    }
    sort_nodes(import, graph);
    read_nodes(import, graph);
    Value *output = value_named(import, result);
    for (size_t i = 1; i < count; i++)
        value_named(import, next_states[i - 1]->name);
    for (size_t i = 1; i < count; i++)
        carry_state(import, next_states[i - 1], inputs[i]);
    if (output->shape.rank > LOOM_MAX_RANK)
        refuse(import, "its output may have at most %d axes", LOOM_MAX_RANK);
    import->model->output.rank = output->shape.rank;
    for (int axis = 0; axis < output->shape.rank; axis++)
        import->model->output.sizes[axis] = output->shape.sizes[axis];
    simplify(import, place(import, output, port_layout(output->shape)));
}

static void read_file(Import *import, const uint8_t *bytes, size_t count)
{
    ProtobufCAllocator allocator = {allocate_for_parser, leave_to_arena, import};
    const Onnx__Model *file = onnx__model__unpack(&allocator, count, bytes);
    if (!file || !file->graph)
        refuse(import, "it is not an ONNX model, or it is damaged");
    for (size_t i = 0; i < file->n_operator_sets; i++)
        if (!*file->operator_sets[i]->domain ||
            strcmp(file->operator_sets[i]->domain, "ai.onnx") == 0)
            import->version = file->operator_sets[i]->version;
    if (import->version < OLDEST_VERSION)
        refuse(import, "it has operator set %lld, and evloom reads those from %d on",
               (long long)import->version, OLDEST_VERSION);
    const Onnx__Graph *graph = file->graph;
    if (graph->n_nodes > MOST_NODES)
        refuse(import, "a graph may have at most %d nodes", MOST_NODES);
    size_t names = 2 * graph->n_initializers + graph->n_inputs + graph->n_outputs;
    for (size_t i = 0; i < graph->n_nodes; i++)
        names += graph->nodes[i]->n_inputs + graph->nodes[i]->n_outputs;
    if (!hcreate_r(2 * names + graph->n_nodes, &import->names))
        refuse(import, "out of memory");
    read_graph(import, file);
    follow_conventions(import, file);
}

static bool is_read(Import *import, const uint8_t *bytes, size_t count)
{
    if (setjmp(import->refusal))
        return loom_fail_in(import->error, "%s", import->model->label);
    read_file(import, bytes, count);
    return true;
}

bool model_read_onnx(Model *model, LoomError *error)
{
    struct stat facts;
    if (stat(model->label, &facts) != 0)
        return fail_errno(error, "cannot read %s", model->label);
    if (!S_ISREG(facts.st_mode) || facts.st_size > INT32_MAX)
        return loom_fail(error, "%s: an ONNX model must be a file of under 2 GiB", model->label);
    size_t count;
    char *bytes = whole_file_read(model->label, (size_t)facts.st_size, &count, error);
    if (!bytes)
        return false;
    Import import = {model, error, .bytes_left = FIXED_BYTES + BYTES_PER_STORED_BYTE * count};
    bool read = is_read(&import, (const uint8_t *)bytes, count);
    hdestroy_r(&import.names);
    free(bytes);
    return read;
}
