#include "model/build_onnx.h"

#include <math.h>

#include "base/numbers.h"

static bool refuse_size(const Model *model, LoomError *error)
{
    return loom_fail(
        error, "it works only for the input that the file was exported for, %dx%d with %d channels",
        model->input.width, model->input.height, model->input.channels);
}

static bool has_own_sizes(Building *building, const ModelLayer *layer, LoomError *error)
{
    for (int i = 0; i < layer->source_count; i++)
        if (!extents_equal(source_of(building, layer, i)->extent,
                           model_extent(building->model, layer->sources[i])))
            return refuse_size(building->model, error);
    return true;
}

/* The layer's size, changed as that of another has been. */
static LoomSensor size_beside(Building *building, const ModelLayer *layer, int other)
{
    Extent own = model_extent(building->model, other), now = (*built(building, other))->extent;
    int64_t width = DIVIDE_UP((int64_t)layer->extent.width * now.width, own.width);
    int64_t height = DIVIDE_UP((int64_t)layer->extent.height * now.height, own.height);
    return (LoomSensor){(int)MIN(width, INT32_MAX), (int)MIN(height, INT32_MAX)};
}

static LoomTensor *build_state(Building *building, LoomNetwork *network, const ModelLayer *layer)
{
    Extent extent = layer->extent;
    if (extent.height > 1) {
        LoomSensor size = size_beside(building, layer, building->first - 1);
        extent = (Extent){size.width, size.height, extent.channels};
    }
    return network_state(network, extent);
}

/* A graft's input may have other channels. That is fine where whole pixels are picked. */
static LoomTensor *build_blocks(Building *building, LoomNetwork *network, const ModelLayer *layer)
{
    LoomTensor *input = source_of(building, layer, 0);
    const int32_t *given = layer->blocks.picks;
    LoomSensor block = {layer->blocks.side, layer->blocks.side};
    int own = model_channels(building->model, layer->sources[0]), now = input->extent.channels;
    if (own == now)
        return add_block_gather(network, input, block, given, layer->channels);
    bool whole =
        layer->channels % own == 0 && (int64_t)layer->channels / own * now <= MODEL_MAX_CHANNELS;
    for (int i = 0; whole && i < layer->channels; i++)
        whole = given[i] >= 0 && given[i] == given[i - i % own] / own * own + i % own;
    if (!whole) {
        loom_fail(network->error, "it picks among %d channels, and gets %d", own, now);
        return NULL;
    }
    int count = layer->channels / own * now;
    int32_t *picks = arena_alloc(&network->arena, count * sizeof *picks, network->error);
    for (int i = 0; picks && i < count; i++)
        picks[i] = given[(ptrdiff_t)(i / now) * own] / own * now + i % now;
    return picks ? add_block_gather(network, input, block, picks, count) : NULL;
}

static LoomTensor *build_interleaving(Building *building, LoomNetwork *network,
                                      const ModelLayer *layer)
{
    LoomTensor *parts[MODEL_MAX_SOURCES];
    Extent extent = layer->extent;
    bool stacks = model_layer_stacks(building->model, layer);
    if (layer->per_anchor)
        extent.channels = source_of(building, layer, 0)->extent.channels;
    size_t pixels = 0;
    for (int i = 0; i < layer->source_count; i++) {
        parts[i] = source_of(building, layer, i);
        pixels += extent_pixels(parts[i]->extent);
        stacks &= parts[i]->extent.channels == extent.channels && pixels <= INT32_MAX;
    }
    if (stacks)
        extent.width = (int)pixels;
    else if (!has_own_sizes(building, layer, network->error))
        return NULL;
    return add_interleaving(network, parts, layer->source_count, layer->runs, extent);
}

/* Aligned corners give a step that depends on the size. */
static LoomTensor *build_interpolation(Building *building, LoomNetwork *network,
                                       const ModelLayer *layer)
{
    Extent own = model_extent(building->model, layer->sources[0]);
    LoomTensor *input = source_of(building, layer, 0);
    LoomSensor size = size_beside(building, layer, layer->sources[0]);
    bool scales = fabs(layer->sampling[0].step * size.width - input->extent.width) < 1e-6 &&
                  fabs(layer->sampling[1].step * size.height - input->extent.height) < 1e-6;
    bool same = own.width == input->extent.width && own.height == input->extent.height;
    return scales || same || refuse_size(building->model, network->error)
               ? add_interpolation(network, input, size, layer->sampling[0], layer->sampling[1])
               : NULL;
}

static LoomTensor *build_elementwise(Building *building, LoomNetwork *network,
                                     const ModelLayer *layer)
{
    LoomTensor *result =
        add_elementwise(network, layer->function, source_of(building, layer, 0),
                        source_of(building, layer, layer->source_count - 1), layer->activation);
    if (!result)
        has_own_sizes(building, layer, network->error); /* the likelier cause */
    return result;
}

LoomTensor *build_onnx_layer(Building *building, LoomNetwork *network, const ModelLayer *layer)
{
    LoomTensor *input = source_of(building, layer, 0);
    switch (layer->type) {
    case MODEL_ELEMENTWISE:
        return build_elementwise(building, network, layer);
    case MODEL_AVERAGE:
        return has_own_sizes(building, layer, network->error)
                   ? add_global_pool(network, input, true)
                   : NULL;
    case MODEL_CONSTANT:
        return add_constant(network, layer->extent, layer->constant);
    case MODEL_STATE:
        return build_state(building, network, layer);
    case MODEL_BLOCKS:
        return build_blocks(building, network, layer);
    case MODEL_GATHER:
        return has_own_sizes(building, layer, network->error)
                   ? add_gather(network, input, layer->extent, layer->gather)
                   : NULL;
    case MODEL_INTERLEAVING:
        return build_interleaving(building, network, layer);
    case MODEL_INTERPOLATION:
        return build_interpolation(building, network, layer);
    case MODEL_SOFTMAX:
        return add_softmax(network, input);
    case MODEL_LAYER_NORM:
        return add_layer_norm(network, input, layer->epsilon);
    default:
        return add_matrix_product(network, input, source_of(building, layer, 1));
    }
}

bool close_loops(Building *building, LoomError *error)
{
    for (int index = building->first; index <= building->last; index++) {
        const ModelLayer *layer = &building->model->layers.items[index];
        if (layer->type != MODEL_STATE)
            continue;
        LoomTensor *state = *built(building, index);
        state->source = *built(building, layer->carried);
        if (!state->source || !extents_equal(state->source->extent, state->extent))
            return refuse_size(building->model, error) ||
                   loom_fail_in(error, "%s: layer %d", building->model->label, index);
    }
    return true;
}
