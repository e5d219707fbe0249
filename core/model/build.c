#include "model/build.h"

#include "base/numbers.h"

static Value *source_of(Building *building, const ModelLayer *layer, int which)
{
    return *built(building, layer->sources[which]);
}

static bool fit_filter(const Building *building, const ModelLayer *layer, Extent input,
                       Filter *filter, LoomError *error)
{
    filter->channels = filter->per_class ? model_class_channels(layer, building->classes)
                                         : filter->channels * building->wider;
    filter->groups = filter->groups > 1 ? filter->groups * building->wider : 1;
    if (filter->flat) {
        if (input.width != input.height || input.width > MODEL_MAX_FILTER)
            return loom_fail(error,
                             "a linear layer needs a square of at most %d pixels a side, "
                             "not %dx%d",
                             MODEL_MAX_FILTER, input.width, input.height);
        filter->size = input.width;
        filter->trim = input.width / 2;
    }
    if (input.channels % filter->groups)
        return loom_fail(error, "%d groups do not divide %d channels", filter->groups,
                         input.channels);
    bool depthwise = filter->groups == input.channels && filter->groups == filter->channels;
    int64_t weights =
        (int64_t)filter->channels * filter->size * filter->size * (depthwise ? 1 : input.channels);
    return weights <= MODEL_MAX_WEIGHTS / 2 ||
           loom_fail(error, "a layer may have at most %d weights", MODEL_MAX_WEIGHTS / 2);
}

static Value *build_convolution(Building *building, Network *network, const ModelLayer *layer)
{
    Value *input = source_of(building, layer, 0);
    Filter filter = layer->filter;
    return fit_filter(building, layer, input->extent, &filter, network->error)
               ? add_named_block(network, layer->name, layer->norm, input, filter)
               : NULL;
}

static Value *build_join(Building *building, Network *network, const ModelLayer *layer)
{
    Value *parts[MODEL_MAX_SOURCES] = {0};
    for (int i = 0; i < layer->source_count; i++) {
        parts[i] = source_of(building, layer, i);
        int channels = parts[i]->extent.channels / layer->parts;
        if (layer->parts > 1)
            parts[i] = add_slice(network, parts[i], layer->part * channels, channels);
    }
    return layer->source_count > 1 ? add_concatenation(network, parts, layer->source_count)
                                   : parts[0];
}

/* As in Darknet, the first source's channels stay, and each takes the second's if that has it. */
static Value *build_sum(Building *building, Network *network, const ModelLayer *layer)
{
    Value *first = source_of(building, layer, 0), *second = source_of(building, layer, 1);
    if (second->extent.channels != first->extent.channels)
        second = add_slice(network, second, 0, first->extent.channels);
    return add_sum(network, first, second, layer->activation);
}

static Value *build_layer(Building *building, Network *network, const ModelLayer *layer)
{
    Value *input = source_of(building, layer, 0);
    switch (layer->type) {
    case MODEL_CONVOLUTION:
        return build_convolution(building, network, layer);
    case MODEL_SUM:
        return build_sum(building, network, layer);
    case MODEL_SCALING:
        return add_scaling(network, input, source_of(building, layer, 1));
    case MODEL_JOIN:
        return build_join(building, network, layer);
    case MODEL_MAX_POOL:
        return add_max_pool(network, input, layer->window);
    case MODEL_AVERAGE:
        return add_average(network, input);
    case MODEL_UPSAMPLING:
        return add_upsampling(network, input, layer->factor);
    default:
        return input;
    }
}

bool model_build(Building *building, Network *network)
{
    const Model *model = building->model;
    if (model->weights * building->wider * building->wider > MODEL_MAX_WEIGHTS * INT64_C(8))
        return loom_fail(network->error, "%s is too large to be made %d times wider", model->label,
                         building->wider);
    Value **value = built(building, MODEL_INPUT);
    if (building->first == 0 && !(*value = add_padding(network, *value, model->unit)))
        return false;
    for (int index = building->first; index <= building->last; index++) {
        value = built(building, index);
        if (!(*value = build_layer(building, network, &model->layers.items[index])))
            return loom_fail_in(network->error, "%s: layer %d", model->label, index);
    }
    if (building->wider > 1)
        *value =
            add_convolution(network, "projection", *value,
                            (Filter){model_channels(model, building->last), 1, 1, .bias = true});
    return *value;
}
