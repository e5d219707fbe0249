#include "model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "data/boxes.h"
#include "graph/nearest.h"

const char *const activation_names[] = {"linear",       "relu",     "swish", "leaky",
                                        "mish",         "logistic", "relu6", "hard_swish",
                                        "hard_sigmoid", "tanh",     "gelu",  NULL};

bool activation_from_name(const char *name, LoomActivation *activation, LoomError *error)
{
    Nearest nearest = {.wanted = name};
    for (int i = 0; activation_names[i]; i++) {
        *activation = (LoomActivation)i;
        if (strcmp(name, activation_names[i]) == 0)
            return true;
        nearest_offer(&nearest, activation_names[i]);
    }
    return nearest_fail(&nearest, error, "the activation \"%s\" is unknown", name);
}

bool model_read(Model *model, const char *name, LoomError *error)
{
    return model_read_for(model, name, (ModelChoices){0}, error);
}

bool model_read_for(Model *model, const char *name, ModelChoices choices, LoomError *error)
{
    const char *extension = name + stem_length(name);
    *model = (Model){.label = name,
                     .built_in = !*extension && !strchr(name, '/'),
                     .darknet = strcasecmp(extension, ".cfg") == 0,
                     .onnx = strcasecmp(extension, ".onnx") == 0,
                     .deviation = {1, 1, 1},
                     .border = 127.5F,
                     .unit = 1,
                     .result = choices.result ? choices.result : "",
                     .classes = ""};
    if (model->onnx)
        model->input = (Extent){choices.size.width, choices.size.height, 0};
    else if (*model->result)
        return loom_fail(error, "%s: only an ONNX model has outputs to choose among", name);
    if (!model->built_in && !model->darknet && !model->onnx && strcasecmp(extension, ".json") != 0)
        return loom_fail(error, "%s: a model is an .onnx, .cfg or .json file, or a built-in name",
                         name);
    if (!(model->onnx      ? model_read_onnx
          : model->darknet ? model_read_darknet
                           : model_read_json)(model, error))
        return false;
    return model->weights || loom_fail(error, "%s: it has no layer with weights", name);
}

void model_free(Model *model)
{
    free(model->layers.items);
    arena_free(&model->arena);
    *model = (Model){0};
}

int model_channels(const Model *model, int layer)
{
    return layer == MODEL_INPUT ? model->input.channels : model->layers.items[layer].channels;
}

int model_stride(const Model *model, int layer)
{
    return layer == MODEL_INPUT ? 1 : model->layers.items[layer].stride;
}

LoomShape model_weight_shape(const Model *model, const ModelLayer *layer)
{
    const LoomFilter *filter = &layer->filter;
    int inputs = model_channels(model, layer->sources[0]) / MAX(filter->groups, 1);
    return (LoomShape){filter->linear ? 2 : 4,
                       {filter->channels, inputs, filter->window.y.size, filter->window.x.size}};
}

bool model_layer_stacks(const Model *model, const ModelLayer *layer)
{
    bool stacks =
        layer->type == MODEL_INTERLEAVING && layer->runs == 1 && layer->extent.height == 1;
    for (int i = 0; i < layer->source_count; i++)
        stacks &= model_channels(model, layer->sources[i]) == layer->channels;
    return stacks;
}

int model_box_terms(const ModelLayer *layer)
{
    return layer->per_anchor && !layer->only_classes ? ANCHOR_CLASSES : 0;
}

int model_class_channels(const ModelLayer *layer, int classes)
{
    return MAX(layer->per_anchor, 1) * (model_box_terms(layer) + classes);
}

int model_classes_of(const ModelLayer *layer, int64_t channels)
{
    int64_t classes = channels / MAX(layer->per_anchor, 1) - model_box_terms(layer);
    classes = MIN(MAX(classes, 0), MODEL_MAX_CHANNELS);
    return model_class_channels(layer, (int)classes) == channels ? (int)classes : 0;
}

int model_find(const Model *model, const char *name)
{
    int layer = *name ? model_last(model) : MODEL_INPUT;
    while (layer >= 0 && strcmp(model->layers.items[layer].name, name) != 0)
        layer--;
    return layer;
}

bool model_sibling(const Model *model, const char *extension, char *path, size_t room)
{
    int stem = stem_length(model->label);
    return !model->built_in &&
           (size_t)snprintf(path, room, "%.*s%s", stem, model->label, extension) < room;
}

static bool measure_convolution(Model *model, ModelLayer *layer, LoomError *error)
{
    const LoomFilter *filter = &layer->filter;
    int groups = MAX(filter->groups, 1);
    if (layer->channels % groups || filter->channels % groups)
        return loom_fail(error, "%d groups do not divide its %d inputs and %d outputs", groups,
                         layer->channels, filter->channels);
    LoomAxis x = filter->window.x;
    if (x.before >= axis_span(x))
        return loom_fail(error, "its padding must be less than its size");
    model->weights +=
        (int64_t)layer->channels / groups * filter->channels * x.size * filter->window.y.size;
    layer->channels = filter->channels;
    layer->stride *= x.stride;
    return model->weights <= MODEL_MAX_WEIGHTS ||
           loom_fail(error, "a model may have at most %d weights", MODEL_MAX_WEIGHTS);
}

static bool measure_join(const Model *model, ModelLayer *layer, LoomError *error)
{
    if (layer->part >= layer->parts)
        return loom_fail(error, "there is no group %d among %d", layer->part, layer->parts);
    layer->channels = 0;
    for (int i = 0; i < layer->source_count; i++) {
        int channels = model_channels(model, layer->sources[i]);
        if (channels % layer->parts)
            return loom_fail(error, "%d groups do not divide %d channels", layer->parts, channels);
        layer->channels += channels / layer->parts;
    }
    return true;
}

static bool measure_yolo(Model *model, ModelLayer *layer, LoomError *error)
{
    const Anchors *anchors = &layer->anchors;
    int needed = anchors->count * (ANCHOR_CLASSES + anchors->classes);
    for (int i = 0; i <= model_last(model); i++)
        model->unit = MAX(model->unit, model->layers.items[i].stride);
    ModelLayer *source =
        layer->sources[0] == MODEL_INPUT ? NULL : &model->layers.items[layer->sources[0]];
    /* Heads hold logits, so the logistic moves from the convolution to the decoding. */
    if (anchors->coding == CODING_SQUARE) {
        if (!source || source->type != MODEL_CONVOLUTION ||
            source->filter.activation != LOOM_LOGISTIC)
            return loom_fail(error,
                             "new_coords=1 must follow a convolution with activation=logistic");
        source->filter.activation = LOOM_IDENTITY;
    }
    if (source && source->type == MODEL_CONVOLUTION && source->filter.bias) {
        layer->per_anchor = source->per_anchor = anchors->count;
        source->filter.per_class = true;
    }
    return layer->channels == needed ||
           loom_fail(error, "%d anchors with %d classes need %d channels, and it gets %d",
                     anchors->count, anchors->classes, needed, layer->channels);
}

/* The layer comes with its first source's channels and stride. */
static bool measure(Model *model, ModelLayer *layer, LoomError *error)
{
    switch (layer->type) {
    case MODEL_CONVOLUTION:
        return measure_convolution(model, layer, error);
    case MODEL_SUM:
        return model->darknet || layer->channels == model_channels(model, layer->sources[1]) ||
               loom_fail(error, "cannot add %d channels to %d",
                         model_channels(model, layer->sources[1]), layer->channels);
    case MODEL_SCALING:
        return layer->channels == model_channels(model, layer->sources[1]) ||
               loom_fail(error, "cannot scale %d channels by %d factors", layer->channels,
                         model_channels(model, layer->sources[1]));
    case MODEL_JOIN:
        return measure_join(model, layer, error);
    case MODEL_POOL:
        layer->stride *= layer->pool.window.x.stride;
        return layer->pool.window.x.after < layer->pool.window.x.size ||
               loom_fail(error, "its padding leaves a window with nothing in it");
    case MODEL_UPSAMPLING:
        layer->stride = MAX(layer->stride / layer->factor, 1);
        return true;
    case MODEL_YOLO:
        return measure_yolo(model, layer, error);
    default:
        return true;
    }
}

static bool holds_moved_logistic(const Model *model, int index)
{
    for (int i = MAX(index, 0); i <= MIN(index + 1, model_last(model)); i++)
        if (model->layers.items[i].type == MODEL_YOLO &&
            model->layers.items[i].anchors.coding == CODING_SQUARE)
            return true;
    return false;
}

bool model_add(Model *model, ModelLayer layer, LoomError *error)
{
    if (model->layers.count == MODEL_MAX_LAYERS)
        return loom_fail(error, "a model may have at most %d layers", MODEL_MAX_LAYERS);
    for (int i = 0; i < layer.source_count; i++)
        if (holds_moved_logistic(model, layer.sources[i]))
            return loom_fail(error, "it may not read the outputs of a head with new_coords=1");
    int first = layer.sources[0];
    layer.channels = model_channels(model, first);
    layer.stride = model_stride(model, first);
    if (!measure(model, &layer, error))
        return false;
    if (layer.channels > MODEL_MAX_CHANNELS || layer.stride > MODEL_MAX_STRIDE)
        return loom_fail(error, "a layer may have at most %d channels and a stride of %d",
                         MODEL_MAX_CHANNELS, MODEL_MAX_STRIDE);
    return LIST_ADD(&model->layers, layer, error);
}
