/* The operations that take spikes: the spiking block and the bridge. */
#include <stdlib.h>

#include "nn/bridge.h"
#include "nn/cpu/executors.h"
#include "nn/spiking.h"

typedef struct {
    Spiking *spiking;
    Bridge *bridge;
    Workspace gradient;
} State;

/* Both set their input's gradient, so one that must be added to goes by way of a copy. */
static float *gradient_room(const Operation *operation, const OperationPass *pass, LoomError *error)
{
    size_t bytes = pass->samples * tensor_values(operation->inputs[0]) * sizeof(float);
    return pass->accumulate[0]
               ? workspace_reserve(&((State *)operation->state)->gradient, bytes, error)
               : pass->input_gradients[0];
}

static void free_state(Operation *operation)
{
    State *self = operation->state;
    spiking_free(self->spiking);
    bridge_free(self->bridge);
    free(self->gradient.data);
}

static bool block_supports(const Operation *operation, Element products)
{
    (void)operation;
    return products == ELEMENT_INT16;
}

static bool begin_block(Operation *operation, LoomNetwork *network)
{
    State *self = operation->state;
    const LoomTensor *input = operation->inputs[0];
    LoomSpikingBlock block = operation->spiking.block;
    SpikingSpec spec = {.geometry = {.width = input->extent.width,
                                     .height = input->extent.height,
                                     .bins = input->bins,
                                     .inputs = input->extent.channels,
                                     .outputs = block.channels,
                                     .size = block.size,
                                     .stride = block.stride},
                        .name = operation->spiking.name,
                        .neuron = block.neuron,
                        .counts = input->element == ELEMENT_COUNT,
                        .per_bin = block.per_bin,
                        .gets_gradients = network->gets_gradients,
                        .int16 = operation->products == ELEMENT_INT16,
                        .weight_bits = block.weight_bits,
                        .parameters = network->parameters};
    if (block.weight_bits && network->trains)
        return loom_fail(network->error, "weights of fewer bits are for inference");
    if (!(self->spiking = spiking_new(&spec, network->error)))
        return false;
    operation->learns = true;
    operation->saved_floats = spiking_saved_bytes(self->spiking, 1) / sizeof(float);
    return true;
}

static bool bridge_supports(const Operation *operation, Element products)
{
    (void)operation;
    return products == ELEMENT_BFLOAT16;
}

static bool begin_bridge(Operation *operation, LoomNetwork *network)
{
    State *self = operation->state;
    const LoomTensor *input = operation->inputs[0];
    BridgeSpec spec = {.width = input->extent.width,
                       .height = input->extent.height,
                       .bins = input->bins,
                       .channels = input->extent.channels,
                       .variant = operation->bridge.variant,
                       .bfloat16 = operation->products == ELEMENT_BFLOAT16,
                       .gets_gradients = network->gets_gradients,
                       .parameters = network->parameters,
                       .starts_averaging = operation->bridge.starts_averaging};
    if (!(self->bridge = bridge_new(&spec, network->error)))
        return false;
    operation->learns = true;
    operation->saved_floats = bridge_saved_bytes(self->bridge, 1) / sizeof(float);
    return true;
}

static bool prepare(Operation *operation, const LoomNetwork *network, LoomError *error)
{
    (void)network;
    State *self = operation->state;
    return self->spiking ? spiking_prepare(self->spiking, error)
                         : bridge_prepare(self->bridge, error);
}

static SpikingPass block_pass(const OperationPass *pass)
{
    return (SpikingPass){pass->mode, pass->samples, pass->reset, pass->inputs[0], pass->saved};
}

static bool forward(Operation *operation, const OperationPass *pass, LoomError *error)
{
    State *self = operation->state;
    SpikingPass block = block_pass(pass);
    BridgePass bridge = {pass->samples, pass->inputs[0], pass->saved};
    return self->spiking ? spiking_forward(self->spiking, &block, pass->output, error)
                         : bridge_forward(self->bridge, &bridge, pass->output, error);
}

static bool backward(Operation *operation, const OperationPass *pass, LoomError *error)
{
    State *self = operation->state;
    SpikingPass block = block_pass(pass);
    BridgePass bridge = {pass->samples, pass->inputs[0], pass->saved};
    float *gradient = gradient_room(operation, pass, error);
    if ((pass->accumulate[0] && !gradient) ||
        !(self->spiking
              ? spiking_backward(self->spiking, &block, pass->output_gradient, gradient, error)
              : bridge_backward(self->bridge, &bridge, pass->output_gradient, gradient, error)))
        return false;
    if (pass->accumulate[0])
        PICK_KERNELS(channelwise)
            ->add(pass->samples * tensor_values(operation->inputs[0]), gradient,
                  pass->input_gradients[0]);
    return true;
}

#define SHARED_MEMBERS                                                                             \
    .state_bytes = sizeof(State), .sets_gradients = true, .stateful = true, .prepare = prepare,    \
    .forward = forward, .backward = backward, .free = free_state

const Executor cpu_spiking_block = {SHARED_MEMBERS, .supports = block_supports,
                                    .begin = begin_block};
const Executor cpu_bridge = {SHARED_MEMBERS, .supports = bridge_supports, .begin = begin_bridge};
