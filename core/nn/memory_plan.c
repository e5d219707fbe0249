/* Where a network's tensors and their gradients lie in a pass's memory. */
#include "base/numbers.h"
#include "nn/passes.h"

static size_t aligned(size_t floats)
{
    return ROUND_UP(floats, MEMORY_ALIGNMENT / sizeof(float));
}

/* In floats. The data of a port lies in its message. */
static size_t room_of(const LoomTensor *tensor, MemoryPlan plan)
{
    if (plan == PLAN_GRADIENTS)
        return aligned(tensor_values(tensor));
    return tensor->input >= 0 || tensor->output >= 0
               ? 0
               : aligned(DIVIDE_UP(tensor_bytes(tensor), sizeof(float)));
}

/* Gives a tensor the lowest place that is free at this time. `live` lists those that hold one. */
static void place(LoomNetwork *network, MemoryPlan plan, LoomTensor **live, LoomTensor *tensor,
                  int time)
{
    size_t offset = 0, room = room_of(tensor, plan);
    for (; *live; live = &(*live)->above) {
        while (*live && (*live)->last_read < time)
            *live = (*live)->above;
        if (!*live || (*live)->offsets[plan] >= offset + room)
            break;
        offset = (*live)->offsets[plan] + room_of(*live, plan);
    }
    tensor->offsets[plan] = offset;
    tensor->above = *live;
    *live = tensor;
    network->floats[plan] = MAX(network->floats[plan], offset + room);
}

static void share_by_lifetime(LoomNetwork *network, MemoryPlan plan)
{
    int time = 0;
    FOR_OPERATIONS (operation, network) {
        int read = time++;
        FOR_INPUTS (i, operation)
            operation->inputs[i]->last_read = MAX(operation->inputs[i]->last_read, read);
    }
    LoomTensor *live = NULL;
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (!tensor->producer)
            place(network, plan, &live, tensor, 0);
    time = 0;
    FOR_OPERATIONS (operation, network)
        place(network, plan, &live, operation->output, time++);
}

static size_t take_for_training(LoomNetwork *network, size_t floats)
{
    network->floats[PLAN_TRAINING] += floats;
    return network->floats[PLAN_TRAINING] - floats;
}

void plan_memory(LoomNetwork *network)
{
    share_by_lifetime(network, PLAN_GRADIENTS);
    share_by_lifetime(network, PLAN_INFERENCE);
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (!tensor->producer || tensor->producer->output == tensor)
            tensor->offsets[PLAN_TRAINING] =
                take_for_training(network, room_of(tensor, PLAN_TRAINING));
    FOR_OPERATIONS (operation, network)
        operation->saved_offset = take_for_training(network, aligned(operation->saved_floats));
}
