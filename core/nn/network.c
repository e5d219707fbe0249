/* The list itself, and its way to a back end. execution.c runs it. */
#include "nn/network.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/message.h"
#include "nn/backend.h"
#include "nn/passes.h"

#define MOST_FLOATS ((size_t)1 << 32)

LoomExtent loom_extent(const LoomTensor *tensor)
{
    return tensor ? tensor->extent : (Extent){0};
}

size_t tensor_bytes(const LoomTensor *tensor)
{
    if (tensor->element == ELEMENT_SPIKE)
        return extent_pixels(tensor->extent) * tensor->bins * spike_words(tensor->extent.channels) *
               sizeof(uint16_t);
    return tensor_values(tensor) * (tensor->element == ELEMENT_COUNT ? 1 : sizeof(float));
}

static LoomTensor *add_tensor(LoomNetwork *network, Extent extent)
{
    if ((double)extent.width * extent.height * extent.channels > INT32_MAX ||
        network->tensor_floats + extent_floats(extent) > MOST_FLOATS) {
        loom_fail(network->error,
                  "features of %dx%dx%d pass the limits: %d values in a layer, and %zu in all "
                  "layers together",
                  extent.width, extent.height, extent.channels, INT32_MAX, MOST_FLOATS);
        return NULL;
    }
    LoomTensor *tensor = arena_alloc(&network->arena, sizeof *tensor, network->error);
    if (!tensor)
        return NULL;
    *tensor = (LoomTensor){
        .extent = extent, .bins = 1, .input = -1, .output = -1, .earlier = network->latest_tensor};
    network->tensor_floats += extent_floats(extent);
    network->latest_tensor = tensor;
    return tensor;
}

LoomTensor *network_input(LoomNetwork *network, Extent extent)
{
    LoomTensor *tensor = add_tensor(network, extent);
    if (tensor)
        tensor->input = network->inputs++;
    return tensor;
}

bool network_output(LoomNetwork *network, LoomTensor *tensor)
{
    if (tensor)
        tensor->output = network->outputs++;
    return tensor;
}

LoomTensor *network_state(LoomNetwork *network, Extent extent)
{
    return add_tensor(network, extent);
}

static bool takes(OperationType type, Element element)
{
    if (type == OPERATION_SPIKING_BLOCK)
        return element != ELEMENT_FLOAT32;
    return element == (type == OPERATION_BRIDGE ? ELEMENT_SPIKE : ELEMENT_FLOAT32);
}

Operation *network_append(LoomNetwork *network, OperationType type, LoomTensor *const *inputs,
                          int count, Extent output)
{
    for (int i = 0; i < count; i++)
        if (!inputs[i] ||
            !(takes(type, inputs[i]->element) ||
              loom_fail(network->error, "spiking blocks take counts or spikes, the bridge takes "
                                        "spikes, and other layers take floats")))
            return NULL;
    LoomTensor *tensor = add_tensor(network, output);
    Operation *operation =
        tensor ? arena_alloc(&network->arena, sizeof *operation, network->error) : NULL;
    if (!operation)
        return NULL;
    operation->type = type;
    operation->output = tensor;
    operation->earlier = network->last_operation;
    for (int i = 0; i < count; i++)
        operation->inputs[i] = inputs[i];
    tensor->producer = operation;
    *(operation->earlier ? &operation->earlier->later : &network->first_operation) = operation;
    network->last_operation = operation;
    return operation;
}

bool network_compile(LoomNetwork *network)
{
    if ((network->precision == LOOM_INT8 || network->precision == LOOM_INT8_CALIBRATED) &&
        network->gets_gradients)
        return loom_fail(network->error, "int8 is for inference; train in float32 or bfloat16");
    count_readers(network);
    fuse_sums(network);
    choose_products(network);
    FOR_OPERATIONS (operation, network) {
        const Executor *executor = executor_of(network, operation);
        network->has_stateful_operation |= executor->stateful;
        if ((executor->state_bytes &&
             !(operation->state =
                   arena_alloc(&network->arena, executor->state_bytes, network->error))) ||
            (executor->begin && !executor->begin(operation, network)))
            return false;
    }
    plan_memory(network);
    network->error = NULL;
    return true;
}

bool network_prepare(LoomNetwork *network, LoomError *error)
{
    FOR_OPERATIONS (operation, network) {
        const Executor *executor = executor_of(network, operation);
        if (executor->prepare && !executor->prepare(operation, network, error))
            return false;
    }
    return true;
}

void network_free(LoomNetwork *network)
{
    FOR_OPERATIONS (operation, network)
        if (operation->state && executor_of(network, operation)->free)
            executor_of(network, operation)->free(operation);
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier) {
        free(tensor->carried.data);
        free(tensor->carried_gradient.data);
    }
    free(network->gradients.data);
    arena_free(&network->arena);
}
