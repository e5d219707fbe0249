/* Exporters spell a block out step by step. This makes it one layer again. */
#include "formats/safetensors.h"
#include "model/onnx/import.h"

static ModelLayer *layer_at(const Import *import, int index)
{
    static const ModelLayer the_input = {.type = MODEL_DROPOUT};
    return index == MODEL_INPUT ? (ModelLayer *)&the_input : &import->model->layers.items[index];
}

/* A layer that has been fused is left as an identity of the one that took it in. */
static int behind_identities(const Import *import, int index)
{
    while (index != MODEL_INPUT && layer_at(import, index)->type == MODEL_DROPOUT)
        index = layer_at(import, index)->sources[0];
    return index;
}

/* How often each layer is read by the output or a state, or by what they need. */
static int *count_readers(Import *import, int output)
{
    int last = model_last(import->model);
    int *readers = (int *)allocate(import, (size_t)last + 2, sizeof *readers) - MODEL_INPUT;
    readers[behind_identities(import, output)]++;
    for (int index = 0; index <= last; index++) {
        ModelLayer *layer = layer_at(import, index);
        if (layer->type == MODEL_STATE) {
            readers[index]++;
            readers[layer->carried = behind_identities(import, layer->carried)]++;
        }
    }
    for (int index = last; index >= 0; index--) {
        ModelLayer *layer = layer_at(import, index);
        for (int i = 0; readers[index] && i < layer->source_count; i++)
            readers[layer->sources[i] = behind_identities(import, layer->sources[i])]++;
    }
    return readers;
}

static LoomActivation *activation_of(ModelLayer *layer)
{
    if (layer->type == MODEL_CONVOLUTION)
        return &layer->filter.activation;
    return layer->type == MODEL_SUM || layer->type == MODEL_ELEMENTWISE ? &layer->activation : NULL;
}

static bool is_step(const ModelLayer *layer, Function function)
{
    return (layer->type == MODEL_SUM || layer->type == MODEL_ELEMENTWISE) &&
           layer->function == function;
}

/* Folds a factor or a term that is the same for all pixels into a convolution's weights. */
static bool fold_constant(Import *import, const ModelLayer *step, const ModelLayer *constant,
                          ModelLayer *convolution)
{
    bool scales = is_step(step, FUNCTION_MULTIPLY);
    if ((!scales && !is_step(step, FUNCTION_ADD)) || constant->type != MODEL_CONSTANT ||
        extent_pixels(constant->extent) > 1 || convolution->type != MODEL_CONVOLUTION ||
        step->channels != convolution->channels)
        return false;
    LoomShape shape = model_weight_shape(import->model, convolution);
    size_t channels = (size_t)convolution->channels, count = shape_count(&shape);
    float *bias = allocate(import, channels, sizeof *bias);
    float *weight = scales ? allocate(import, count, sizeof *weight) : NULL;
    for (size_t channel = 0, length = count / channels; channel < channels; channel++) {
        float value = constant->constant[constant->channels > 1 ? channel : 0];
        bias[channel] =
            scales ? convolution->bias[channel] * value : convolution->bias[channel] + value;
        for (size_t i = channel * length; scales && i < (channel + 1) * length; i++)
            weight[i] = convolution->weight[i] * value;
    }
    convolution->bias = bias;
    convolution->weight = scales ? weight : convolution->weight;
    return true;
}

static void fuse_step(Import *import, int *readers, int index)
{
    ModelLayer *step = layer_at(import, index);
    for (int i = 0; i < step->source_count && i < 2; i++) {
        int source = behind_identities(import, step->sources[i]);
        LoomActivation *activation = activation_of(layer_at(import, source));
        if (readers[source] != 1 || !activation || *activation != LOOM_IDENTITY ||
            !(is_step(step, FUNCTION_SAME) ||
              fold_constant(import, step, layer_at(import, step->sources[1 - i]),
                            layer_at(import, source))))
            continue;
        *activation = step->activation;
        readers[source] = readers[index];
        step->type = MODEL_DROPOUT;
        step->sources[0] = source;
        step->source_count = 1;
    }
}

/* SiLU, hard swish and Mish are x times a gate of x. */
static void recognise_gate(const Import *import, ModelLayer *product)
{
    for (int i = 0; i < 2 && is_step(product, FUNCTION_MULTIPLY) && !product->activation; i++) {
        const ModelLayer *gate = layer_at(import, behind_identities(import, product->sources[i]));
        bool plain = is_step(gate, FUNCTION_SAME);
        if (!(plain || is_step(gate, FUNCTION_SOFTPLUS)) ||
            gate->sources[0] != product->sources[1 - i])
            continue;
        product->activation = !plain ? (gate->activation == LOOM_TANH ? LOOM_MISH : LOOM_IDENTITY)
                              : gate->activation == LOOM_LOGISTIC     ? LOOM_SILU
                              : gate->activation == LOOM_HARD_SIGMOID ? LOOM_HARD_SWISH
                                                                      : LOOM_IDENTITY;
        if (product->activation) {
            product->function = FUNCTION_SAME;
            product->sources[0] = gate->sources[0];
            product->source_count = 1;
        }
    }
}

/* Returns the output's new number. */
static int drop_unread(Import *import, int output)
{
    int *numbers = count_readers(import, output), count = 0;
    output = behind_identities(import, output);
    ModelLayer *layers = import->model->layers.items;
    numbers[MODEL_INPUT] = MODEL_INPUT;
    for (int index = 0; index <= model_last(import->model); index++)
        if (numbers[index])
            layers[numbers[index] = count++] = layers[index];
    import->model->layers.count = (size_t)count;
    for (ModelLayer *layer = layers; count--; layer++) {
        for (int i = 0; i < layer->source_count; i++)
            layer->sources[i] = numbers[layer->sources[i]];
        if (layer->type == MODEL_STATE)
            layer->carried = numbers[layer->carried];
    }
    return numbers[output];
}

void simplify(Import *import, int output)
{
    for (int round = 0; round < 2; round++) {
        int *readers = count_readers(import, output);
        for (int index = 0; index <= model_last(import->model); index++)
            if (readers[index]) {
                fuse_step(import, readers, index);
                recognise_gate(import, layer_at(import, index));
            }
    }
    output = drop_unread(import, output);
    Extent extent = layer_extent(import, output);
    if (output == MODEL_INPUT || output != model_last(import->model))
        emit(import, (ModelLayer){MODEL_DROPOUT, .sources = {output}, .source_count = 1},
             (Shape){4, {1, extent.channels, extent.height, extent.width}}, image_layout(4));
}
