#include "nn/network.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "nn/kernels/channelwise.h"
#include "nn/layer.h"
#include "nn/placement.h"

enum {
    MOST_SIDE = 2 * LOOM_MAX_SIDE,
    /* With no more weights than this, it pays to take each sample through all layers in cache. */
    FEW_WEIGHTS = 1 << 20,
    MOST_APART = 64,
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
    *value = (Value){extent, -1, -1, .earlier = network->latest_value};
    network->value_floats += extent_floats(extent);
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
    *layer = (Layer){
        .kind = kind, .output = value, .note_floats = note_floats, .earlier = network->last_layer};
    for (int i = 0; i < input_count; i++)
        layer->inputs[i] = inputs[i];
    value->producer = layer;
    *(network->last_layer ? &network->last_layer->later : &network->first_layer) = layer;
    network->last_layer = layer;
    return layer;
}

bool network_prepare(Network *network, LoomError *error)
{
    if (!network->shared_floats)
        network_place(network);
    for (Layer *layer = network->first_layer; layer; layer = layer->later)
        if (layer->kind->prepare && !layer->kind->prepare(layer, network, error))
            return false;
    return true;
}

size_t network_pass_bytes(const Network *network, Mode mode, size_t samples)
{
    size_t floats = mode == MODE_INFER ? network->shared_floats : network->kept_floats;
    return samples * floats * sizeof(float);
}

static float *data_of(const Value *value, const NetworkPass *pass)
{
    if (value->input >= 0)
        return (float *)pass->inputs[value->input];
    if (value->output >= 0)
        return pass->outputs[value->output];
    size_t offset = pass->mode == MODE_INFER ? value->shared_offset : value->offset;
    return (float *)pass->memory + offset * pass->samples;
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

static float *notes_of(const Layer *layer, const NetworkPass *pass)
{
    return layer && pass->mode != MODE_INFER
               ? (float *)pass->memory + layer->notes_offset * pass->samples
               : NULL;
}

static LayerPass pass_of(const Layer *layer, const NetworkPass *pass)
{
    LayerPass own = {pass->mode, pass->samples, .output = data_of(layer->output, pass),
                     .notes = notes_of(layer, pass),
                     .input_notes = notes_of(layer->inputs[0]->producer, pass)};
    for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++)
        own.inputs[i] = data_of(layer->inputs[i], pass);
    return own;
}

static bool run_layers(const Network *network, const NetworkPass *pass, LoomError *error)
{
    for (Layer *layer = network->first_layer; layer; layer = layer->later) {
        LayerPass own = pass_of(layer, pass);
        if (!layer->kind->forward(layer, &own, error))
            return false;
    }
    return true;
}

typedef struct {
    const Network *network;
    const NetworkPass *pass;
    atomic_bool taken[MOST_APART]; /* for each slot of the pass's memory, which holds one sample */
    atomic_bool failed;
    LoomError *error;
} Apart;

static void run_sample(void *context, size_t sample)
{
    Apart *job = context;
    size_t slot = 0;
    while (atomic_exchange(&job->taken[slot], true))
        slot = (slot + 1) % MIN(job->pass->samples, MOST_APART);
    NetworkPass own = *job->pass;
    own.samples = 1;
    own.memory = (float *)own.memory + slot * job->network->shared_floats;
    for (const Value *value = job->network->latest_value; value; value = value->earlier) {
        if (value->input >= 0)
            own.inputs[value->input] += sample * extent_floats(value->extent);
        if (value->output >= 0)
            own.outputs[value->output] += sample * extent_floats(value->extent);
    }
    LoomError error;
    if (!run_layers(job->network, &own, &error) && !atomic_exchange(&job->failed, true))
        *job->error = error;
    job->taken[slot] = false;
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
    if (pass->mode == MODE_INFER && !network->has_state && network->weight_floats <= FEW_WEIGHTS) {
        Apart job = {network, pass, .error = error};
        cores_split(pass->samples, run_sample, &job);
        return !job.failed;
    }
    bool continues = !pass->reset && network->carried_samples == pass->samples;
    for (Value *value = network->latest_value; value; value = value->earlier)
        if (value->source)
            copy_or_clear(data_of(value, pass), continues ? value->carried.data : NULL,
                          bytes_of(value, pass));
    if (!run_layers(network, pass, error))
        return false;
    for (Value *value = network->latest_value; value; value = value->earlier)
        if (value->source && !carry_state(value, pass, error))
            return false;
    network->carried_samples = pass->samples;
    return true;
}

typedef struct {
    Network *network;
    const NetworkPass *pass;
    float *const *input_gradients;
} Backward;

static float *gradient_of(const Backward *backward, const Value *value)
{
    if (value->input >= 0 && backward->input_gradients[value->input])
        return backward->input_gradients[value->input];
    return (float *)backward->network->gradients.data +
           value->shared_offset * backward->pass->samples;
}

/* Zero, unless something has been given to it already. */
static float *begun_gradient(const Backward *backward, Value *value)
{
    if (!value->has_gradient)
        memset(gradient_of(backward, value), 0, bytes_of(value, backward->pass));
    value->has_gradient = true;
    return gradient_of(backward, value);
}

static void begin_gradients(const Backward *backward, const float *const *output_gradients)
{
    const Network *network = backward->network;
    for (Value *value = network->latest_value; value; value = value->earlier) {
        value->needs_gradient =
            value->source || (value->input >= 0 && backward->input_gradients[value->input]);
        value->has_gradient = value->output >= 0 && output_gradients[value->output];
        if (value->has_gradient)
            memcpy(gradient_of(backward, value), output_gradients[value->output],
                   bytes_of(value, backward->pass));
    }
    for (const Layer *layer = network->first_layer; layer; layer = layer->later) {
        layer->output->needs_gradient = layer->learns;
        for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++)
            layer->output->needs_gradient |= layer->inputs[i]->needs_gradient;
    }
    for (const Value *value = network->latest_value; value; value = value->earlier)
        if (value->source)
            PICK_KERNELS(channelwise)
                ->add(bytes_of(value, backward->pass) / sizeof(float), value->carried_gradient.data,
                      begun_gradient(backward, value->source));
}

static bool layer_backward(const Backward *backward, Layer *layer, LoomError *error)
{
    LayerPass own = pass_of(layer, backward->pass);
    own.output_gradient = gradient_of(backward, layer->output);
    for (int i = LAYER_INPUTS - 1; i >= 0; i--) {
        Value *input = layer->inputs[i];
        if (!input || (layer->kind->sets_gradients && !input->needs_gradient))
            continue;
        own.accumulate[i] = input->has_gradient;
        own.input_gradients[i] = layer->kind->sets_gradients ? gradient_of(backward, input)
                                                             : begun_gradient(backward, input);
        input->has_gradient = true;
    }
    return layer->kind->backward(layer, &own, error);
}

bool network_backward(Network *network, const NetworkPass *pass,
                      const float *const *output_gradients, float *const *input_gradients,
                      LoomError *error)
{
    if (!workspace_reserve(&network->gradients,
                           network_pass_bytes(network, MODE_INFER, pass->samples), error))
        return false;
    Backward backward = {network, pass, input_gradients};
    begin_gradients(&backward, output_gradients);
    for (Layer *layer = network->last_layer; layer; layer = layer->earlier)
        if (layer->output->needs_gradient && layer->output->has_gradient &&
            !layer_backward(&backward, layer, error))
            return false;
    for (Value *value = network->latest_value; value; value = value->earlier) {
        if (value->source)
            copy_or_clear(value->carried_gradient.data,
                          pass->reset ? NULL : begun_gradient(&backward, value),
                          bytes_of(value, pass));
        if (value->input >= 0 && value->needs_gradient)
            begun_gradient(&backward, value);
    }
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
