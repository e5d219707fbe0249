#include "model/build.h"

#include "base/numbers.h"
#include "model/build_onnx.h"

static bool fit_filter(const Building *building, const ModelLayer *layer, Extent input,
                       LoomFilter *filter, LoomError *error)
{
    filter->channels = filter->per_class ? model_class_channels(layer, building->classes)
                                         : filter->channels * building->wider;
    filter->groups = filter->groups > 1 ? filter->groups * building->wider : 1;
    double taps = filter->linear ? (double)extent_pixels(input)
                                 : (double)filter->window.x.size * filter->window.y.size;
    double weights = taps * filter->channels * input.channels / filter->groups;
    return 2 * weights <= MODEL_MAX_WEIGHTS ||
           loom_fail(error, "a layer may have at most %d weights", MODEL_MAX_WEIGHTS / 2);
}

static LoomTensor *build_convolution(Building *building, LoomNetwork *network,
                                     const ModelLayer *layer)
{
    LoomTensor *input = source_of(building, layer, 0);
    LoomFilter filter = layer->filter;
    char fresh[PARAMETER_NAME_BYTES];
    bool unfolds = building->unfolds && extent_pixels(layer->extent) > 1;
    const char *norm = unfolds ? join_names(fresh, layer->name, "norm") : layer->norm;
    filter.bias &= !unfolds;
    return fit_filter(building, layer, input->extent, &filter, network->error)
               ? loom_normed_convolution(network, layer->name, norm, input, filter)
               : NULL;
}

static LoomTensor *build_join(Building *building, LoomNetwork *network, const ModelLayer *layer)
{
    LoomTensor *parts[MODEL_MAX_SOURCES] = {0};
    for (int i = 0; i < layer->source_count; i++) {
        parts[i] = source_of(building, layer, i);
        int channels = parts[i]->extent.channels / layer->parts;
        if (layer->parts > 1)
            parts[i] = loom_slice(network, parts[i], layer->part * channels, channels);
    }
    return layer->source_count > 1 ? loom_concatenation(network, parts, layer->source_count)
                                   : parts[0];
}

/* As in Darknet, the first source's channels stay, and each takes the second's if that has it. */
static LoomTensor *build_sum(Building *building, LoomNetwork *network, const ModelLayer *layer)
{
    LoomTensor *first = source_of(building, layer, 0), *second = source_of(building, layer, 1);
    if (first->extent.width != second->extent.width ||
        first->extent.height != second->extent.height) {
        loom_fail(network->error, "cannot add features of %dx%d to features of %dx%d",
                  second->extent.width, second->extent.height, first->extent.width,
                  first->extent.height);
        return NULL;
    }
    if (second->extent.channels != first->extent.channels)
        second = loom_slice(network, second, 0, first->extent.channels);
    return loom_sum(network, first, second, layer->activation);
}

static LoomTensor *build_layer(Building *building, LoomNetwork *network, const ModelLayer *layer)
{
    LoomTensor *input = source_of(building, layer, 0);
    switch (layer->type) {
    case MODEL_CONVOLUTION:
        return build_convolution(building, network, layer);
    case MODEL_SUM:
        return build_sum(building, network, layer);
    case MODEL_SCALING:
        return loom_product(network, input, source_of(building, layer, 1));
    case MODEL_JOIN:
        return build_join(building, network, layer);
    case MODEL_POOL:
        return loom_pool(network, input, layer->pool);
    case MODEL_AVERAGE:
        return layer->summed ? build_onnx_layer(building, network, layer)
                             : add_global_pool(network, input, !layer->largest);
    case MODEL_UPSAMPLING:
        return loom_upsampling(network, input, layer->factor);
    case MODEL_DROPOUT:
    case MODEL_YOLO:
        return input;
    default:
        return build_onnx_layer(building, network, layer);
    }
}

bool model_build(Building *building, LoomNetwork *network)
{
    const Model *model = building->model;
    if (model->weights * building->wider * building->wider > MODEL_MAX_WEIGHTS * INT64_C(8))
        return loom_fail(network->error, "%s is too large to be made %d times wider", model->label,
                         building->wider);
    LoomTensor **value = built(building, MODEL_INPUT);
    Extent input = loom_extent(*value);
    if (building->first == 0 &&
        !(*value = loom_padding(network, *value, ROUND_UP(input.width, model->unit),
                                ROUND_UP(input.height, model->unit))))
        return false;
    for (int index = building->first; index <= building->last; index++) {
        value = built(building, index);
        if (!(*value = build_layer(building, network, &model->layers.items[index])))
            return loom_fail_in(network->error, "%s: layer %d", model->label, index);
    }
    if (!close_loops(building, network->error))
        return false;
    if (building->wider > 1)
        *value = loom_convolution(network, "projection", *value,
                                  (LoomFilter){.channels = model_channels(model, building->last),
                                               .window = loom_square(1, 1, 0),
                                               .bias = true});
    return *value;
}
