#include "export/operations.h"

#include <string.h>

#include "base/numbers.h"

/* The object that is being filled. */
typedef struct {
    ExportWriter *writer;
    cJSON *entry;
} Filling;

cJSON *export_add(ExportWriter *writer, cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    writer->failed = true;
    return NULL;
}

static cJSON *put(Filling to, const char *key, cJSON *item)
{
    return export_add(to.writer, to.entry, key, item);
}

static Filling put_object(Filling to, const char *key)
{
    return (Filling){to.writer, put(to, key, cJSON_CreateObject())};
}

static void put_number(Filling to, const char *key, double value)
{
    put(to, key, cJSON_CreateNumber(value));
}

static void put_text(Filling to, const char *key, const char *text)
{
    put(to, key, cJSON_CreateString(text));
}

static void put_floats(Filling to, const char *key, const float *values, size_t count)
{
    Filling array = put_object(to, key);
    put_number(array, "at", (double)ftell(to.writer->floats));
    put_number(array, "count", (double)count);
    to.writer->failed |= fwrite(values, sizeof *values, count, to.writer->floats) != count;
}

static void put_activation(Filling to, const char *key, LoomActivation activation)
{
    static const char *const names[] = {[LOOM_IDENTITY] = "identity",
                                        [LOOM_RELU] = "relu",
                                        [LOOM_SILU] = "silu",
                                        [LOOM_LEAKY] = "leaky",
                                        [LOOM_MISH] = "mish",
                                        [LOOM_LOGISTIC] = "logistic",
                                        [LOOM_RELU6] = "relu6",
                                        [LOOM_HARD_SWISH] = "hard_swish",
                                        [LOOM_HARD_SIGMOID] = "hard_sigmoid",
                                        [LOOM_TANH] = "tanh",
                                        [LOOM_GELU] = "gelu"};
    put_text(to, key, names[activation]);
}

static void put_function(Filling to, Function function)
{
    static const char *const names[] = {
        [FUNCTION_ADD] = "add",           [FUNCTION_SUBTRACT] = "subtract",
        [FUNCTION_MULTIPLY] = "multiply", [FUNCTION_DIVIDE] = "divide",
        [FUNCTION_LARGER] = "larger",     [FUNCTION_SMALLER] = "smaller",
        [FUNCTION_POWER] = "power",       [FUNCTION_PRELU] = "prelu",
        [FUNCTION_ELU] = "elu",           [FUNCTION_SAME] = "same",
        [FUNCTION_EXP] = "exp",           [FUNCTION_LOG] = "log",
        [FUNCTION_ROOT] = "root",         [FUNCTION_ERF] = "erf",
        [FUNCTION_ABS] = "abs",           [FUNCTION_SOFTPLUS] = "softplus",
        [FUNCTION_GATE] = "gate"};
    put_text(to, "function", names[function]);
}

/* As ONNX's attributes. */
static void put_window(Filling to, LoomWindow window)
{
    LoomAxis x = window.x, y = window.y;
    Filling own = put_object(to, "window");
    put(own, "kernel_shape", cJSON_CreateIntArray((int[]){y.size, x.size}, 2));
    put(own, "strides", cJSON_CreateIntArray((int[]){y.stride, x.stride}, 2));
    put(own, "dilations", cJSON_CreateIntArray((int[]){y.dilation, x.dilation}, 2));
    put(own, "pads", cJSON_CreateIntArray((int[]){y.before, x.before, y.after, x.after}, 4));
}

/* Its parameters get the names that a spiking block's have. */
static void put_convolution(Filling to, const ConvolutionAttributes *own)
{
    const struct {
        const char *name;
        const LoomParameter *parameter;
    } parts[] = {{"conv.weight", own->weight},
                 {"conv.bias", own->norm.offset},
                 {"norm.weight", own->norm.weight},
                 {"norm.bias", own->norm.bias},
                 {"norm.running_mean", own->norm.running_mean},
                 {"norm.running_var", own->norm.running_variance}};
    Filling parameters = put_object(to, "parameters");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].parameter)
            put_floats(parameters, parts[i].name, parts[i].parameter->values,
                       parts[i].parameter->count);
    put_window(to, own->window);
    put_number(to, "groups", own->groups);
    put_activation(to, "activation", own->activation);
    put_activation(to, "after", own->after);
}

/* Those of the node's parameters whose names begin with the layer's, without that. */
static void put_parameters(Filling to, const Parameters *of_node, const char *layer)
{
    char prefix[PARAMETER_NAME_BYTES];
    size_t length = strlen(join_names(prefix, layer, ""));
    Filling parameters = put_object(to, "parameters");
    for (const Parameter *parameter = of_node->first; parameter; parameter = parameter->next) {
        const char *name = parameter->name + strlen(of_node->owner->origin) + 1;
        if (strncmp(name, prefix, length) == 0)
            put_floats(parameters, name + length, parameter->shown.values, parameter->shown.count);
    }
}

static void put_spiking_block(Filling to, LoomSpikingBlock block)
{
    static const char *const models[] = {
        [LOOM_PLIF] = "plif", [LOOM_LIF] = "lif", [LOOM_IF] = "if", [LOOM_ALIF] = "alif"};
    put_window(to, loom_square(block.size, block.stride, block.size / 2));
    put_number(to, "groups", 1);
    put_number(to, "bits", block.weight_bits);
    put_number(to, "per_bin", block.per_bin);
    put_text(to, "dynamics", models[block.neuron.model]);
    put_number(to, "threshold", block.neuron.threshold);
    put_number(to, "tau", block.neuron.tau);
    put_number(to, "soft_reset", block.neuron.soft_reset);
    put_number(to, "adaptation", block.neuron.adaptation);
    put_number(to, "adaptation_tau", block.neuron.adaptation_tau);
}

static void put_bridge(Filling to, LoomBridgeVariant variant)
{
    put_number(to, "only_counts", variant == LOOM_BRIDGE_NONE);
    put_number(to, "deforms", variant != LOOM_BRIDGE_PLAIN_CONVOLUTION);
    put_number(to, "attends", variant != LOOM_BRIDGE_NO_ATTENTION);
    put_number(to, "gates", variant != LOOM_BRIDGE_NO_ERS);
}

static void put_gather(Filling to, GatherTables tables, Extent output)
{
    put(to, "rows", cJSON_CreateIntArray(tables.rows, output.height));
    put(to, "columns", cJSON_CreateIntArray(tables.columns, output.width));
    put(to, "channels", cJSON_CreateIntArray(tables.channels, output.channels));
}

static void put_sampling(Filling to, const char *key, Sampling sampling)
{
    put(to, key, cJSON_CreateDoubleArray((double[]){sampling.step, sampling.start}, 2));
}

static void put_pool(Filling to, LoomPool pool)
{
    put_window(to, pool.window);
    put_number(to, "average", pool.average);
    put_number(to, "counts_padding", pool.counts_padding);
    put_number(to, "rounds_up", pool.rounds_up);
}

/* Returns the name of the operation's type. */
static const char *put_attributes(Filling to, const Operation *operation, const Parameters *of_node)
{
    switch (operation->type) {
    case OPERATION_CONVOLUTION:
        put_convolution(to, &operation->convolution);
        return "convolution";
    case OPERATION_ELEMENTWISE:
        put_function(to, operation->elementwise.function);
        put_activation(to, "activation", operation->elementwise.activation);
        return "elementwise";
    case OPERATION_CONSTANT:
        put_floats(to, "values", operation->constant, tensor_values(operation->output));
        return "constant";
    case OPERATION_GATHER:
        put_gather(to, operation->gather, operation->output->extent);
        return "gather";
    case OPERATION_CONCATENATION:
        put_number(to, "runs", (double)operation->runs);
        return "concatenation";
    case OPERATION_INTERPOLATION:
        put_sampling(to, "x", operation->interpolation.x);
        put_sampling(to, "y", operation->interpolation.y);
        return "interpolation";
    case OPERATION_POOL:
        put_pool(to, operation->pool);
        return "pool";
    case OPERATION_SOFTMAX:
        return "softmax";
    case OPERATION_LAYER_NORM:
        put_number(to, "epsilon", operation->epsilon);
        return "layer_norm";
    case OPERATION_MATRIX_PRODUCT:
        return "matrix_product";
    case OPERATION_LSTM_CELL:
        return "lstm_cell";
    case OPERATION_LSTM_HIDDEN:
        return "lstm_hidden";
    case OPERATION_SPIKING_BLOCK:
        put_spiking_block(to, operation->spiking.block);
        put_parameters(to, of_node, operation->spiking.name);
        return "spiking_block";
    case OPERATION_BRIDGE:
        put_bridge(to, operation->bridge.variant);
        put_parameters(to, of_node, "");
        return "bridge";
    case OPERATION_TYPES:
        break;
    }
    return "";
}

void export_operation(ExportWriter *writer, cJSON *entry, const Operation *operation,
                      const Parameters *of_node)
{
    Filling to = {writer, entry};
    put_text(to, "type", put_attributes(to, operation, of_node));
}
