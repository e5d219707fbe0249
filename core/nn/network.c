#include "nn/network.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "nn/kernels/channelwise.h"
#include "nn/layer.h"

enum {
    ALIGNED_FLOATS = MEMORY_ALIGNMENT / sizeof(float),
    MOST_SIDE = 2 * LOOM_MAX_SIDE,
};

#define MOST_FLOATS ((size_t)1 << 32)

static Value *add_value(Network *network, Extent extent)
{
    if (MAX(extent.width, extent.height) > MOST_SIDE ||
        network->value_floats + extent_floats(extent) > MOST_FLOATS) {
        loom_fail(network->error,
                  "features of %dx%dx%d pass the limits: %d pixels a side, and %zu values in all "
                  "layers together",
                  extent.width, extent.height, extent.channels, MOST_SIDE, MOST_FLOATS);
        return NULL;
    }
    Value *value = arena_alloc(&network->arena, sizeof *value, network->error);
    if (!value)
        return NULL;
    *value = (Value){extent, -1, -1, network->value_floats, .earlier = network->latest_value};
    network->value_floats += ROUND_UP(extent_floats(extent), ALIGNED_FLOATS);
    network->latest_value = value;
    return value;
}

Value *network_input(Network *network, Extent extent)
{
    Value *value = add_value(network, extent);
    if (value)
        value->input = network->inputs++;
    return value;
}

bool network_output(Network *network, Value *value)
{
    if (value)
        value->output = network->outputs++;
    return value;
}

Value *network_state(Network *network, Extent extent)
{
    return add_value(network, extent);
}

void *network_add_layer(Network *network, const LayerKind *kind, Value *const *inputs,
                        int input_count, Extent output, size_t note_floats)
{
    Value *value = add_value(network, output);
    Layer *layer = value ? arena_alloc(&network->arena, kind->bytes, network->error) : NULL;
    if (!layer)
        return NULL;
    *layer = (Layer){.kind = kind,
                     .output = value,
                     .notes_offset = network->note_floats,
                     .earlier = network->last_layer};
    for (int i = 0; i < input_count; i++)
        layer->inputs[i] = inputs[i];
    network->note_floats += ROUND_UP(note_floats, ALIGNED_FLOATS);
    *(network->last_layer ? &network->last_layer->later : &network->first_layer) = layer;
    network->last_layer = layer;
    return layer;
}

bool network_prepare(Network *network, LoomError *error)
{
    for (Layer *layer = network->first_layer; layer; layer = layer->later)
        if (layer->kind->prepare && !layer->kind->prepare(layer, network, error))
            return false;
    return true;
}

size_t network_pass_bytes(const Network *network, Mode mode, size_t samples)
{
    size_t floats = network->value_floats + (mode == MODE_INFER ? 0 : network->note_floats);
    return samples * floats * sizeof(float);
}

static float *data_of(const Value *value, const NetworkPass *pass)
{
    if (value->input >= 0)
        return (float *)pass->inputs[value->input];
    if (value->output >= 0)
        return pass->outputs[value->output];
    return (float *)pass->memory + value->offset * pass->samples;
}

static float *gradient_of(const Network *network, const Value *value, const NetworkPass *pass)
{
    return (float *)network->gradients.data + value->offset * pass->samples;
}

static size_t bytes_of(const Value *value, const NetworkPass *pass)
{
    return pass->samples * extent_floats(value->extent) * sizeof(float);
}

static void copy_or_clear(void *to, const void *from, size_t bytes)
{
    if (from)
        memcpy(to, from, bytes);
    else
        memset(to, 0, bytes);
}

static LayerPass pass_of(const Network *network, const Layer *layer, const NetworkPass *pass)
{
    LayerPass own = {pass->mode, pass->samples, .output = data_of(layer->output, pass)};
    for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++)
        own.inputs[i] = data_of(layer->inputs[i], pass);
    if (pass->mode != MODE_INFER)
        own.notes =
            (float *)pass->memory + (network->value_floats + layer->notes_offset) * pass->samples;
    return own;
}

static bool carry_state(Value *state, const NetworkPass *pass, LoomError *error)
{
    size_t bytes = bytes_of(state, pass);
    if (!workspace_reserve(&state->carried, bytes, error))
        return false;
    memcpy(state->carried.data, data_of(state->source, pass), bytes);
    if (pass->mode == MODE_INFER)
        return true;
    /* Until backward has run, this is the latest pass, and nothing comes back to it. */
    if (!workspace_reserve(&state->carried_gradient, bytes, error))
        return false;
    memset(state->carried_gradient.data, 0, bytes);
    return true;
}

bool network_forward(Network *network, const NetworkPass *pass, LoomError *error)
{
    bool continues = !pass->reset && network->carried_samples == pass->samples;
    for (Value *value = network->latest_value; value; value = value->earlier)
        if (value->source)
            copy_or_clear(data_of(value, pass), continues ? value->carried.data : NULL,
                          bytes_of(value, pass));
    for (Layer *layer = network->first_layer; layer; layer = layer->later) {
        LayerPass own = pass_of(network, layer, pass);
        if (!layer->kind->forward(layer, &own, error))
            return false;
    }
    for (Value *value = network->latest_value; value; value = value->earlier)
        if (value->source && !carry_state(value, pass, error))
            return false;
    network->carried_samples = pass->samples;
    return true;
}

static void begin_gradients(const Network *network, const NetworkPass *pass,
                            const float *const *output_gradients)
{
    for (const Value *value = network->latest_value; value; value = value->earlier)
        copy_or_clear(gradient_of(network, value, pass),
                      value->output >= 0 ? output_gradients[value->output] : NULL,
                      bytes_of(value, pass));
    for (const Value *value = network->latest_value; value; value = value->earlier)
        if (value->source)
            PICK_KERNELS(channelwise)
                ->add(bytes_of(value, pass) / sizeof(float), value->carried_gradient.data,
                      gradient_of(network, value->source, pass));
}

static void end_gradients(const Network *network, const NetworkPass *pass,
                          float *const *input_gradients)
{
    for (const Value *value = network->latest_value; value; value = value->earlier) {
        const float *gradient = gradient_of(network, value, pass);
        if (value->source)
            copy_or_clear(value->carried_gradient.data, pass->reset ? NULL : gradient,
                          bytes_of(value, pass));
        if (value->input >= 0 && input_gradients[value->input])
            memcpy(input_gradients[value->input], gradient, bytes_of(value, pass));
    }
}

bool network_backward(Network *network, const NetworkPass *pass,
                      const float *const *output_gradients, float *const *input_gradients,
                      LoomError *error)
{
    if (!workspace_reserve(&network->gradients,
                           network_pass_bytes(network, MODE_INFER, pass->samples), error))
        return false;
    begin_gradients(network, pass, output_gradients);
    for (Layer *layer = network->last_layer; layer; layer = layer->earlier) {
        LayerPass own = pass_of(network, layer, pass);
        own.output_gradient = gradient_of(network, layer->output, pass);
        for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++)
            own.input_gradients[i] = gradient_of(network, layer->inputs[i], pass);
        if (!layer->kind->backward(layer, &own, error))
            return false;
    }
    end_gradients(network, pass, input_gradients);
    return true;
}

void network_free(Network *network)
{
    for (Layer *layer = network->first_layer; layer; layer = layer->later)
        if (layer->kind->free)
            layer->kind->free(layer);
    for (Value *value = network->latest_value; value; value = value->earlier) {
        free(value->carried.data);
        free(value->carried_gradient.data);
    }
    free(network->gradients.data);
    arena_free(&network->arena);
}
