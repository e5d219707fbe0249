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

/* The smallest that is large enough, or else the largest. */
static bool fits_better(const Slot *slot, const Slot *other, size_t room)
{
    return other->floats < room ? slot->floats > other->floats
                                : slot->floats >= room && slot->floats < other->floats;
}

/* Gives a tensor that needs room one of the slots that are free at this time, or adds one. */
static void place(Slot **slots, LoomTensor *tensor, size_t room, int time)
{
    tensor->slot = NULL;
    if (!room)
        return;
    Slot *best = NULL;
    for (Slot *slot = *slots; slot; slot = slot->next)
        if (slot->last_read < time && (!best || fits_better(slot, best, room)))
            best = slot;
    if (!best) {
        tensor->own_slot = (Slot){.next = *slots};
        best = *slots = &tensor->own_slot;
    }
    best->floats = MAX(best->floats, room);
    best->last_read = tensor->last_read;
    tensor->slot = best;
}

/*
 * Each tensor lies in the middle of its slot. Where two cores share an operation's rows, each then
 * writes only the half that is in its own cache, whatever lay there before.
 */
static void share_by_lifetime(LoomNetwork *network, MemoryPlan plan)
{
    int time = 0;
    FOR_OPERATIONS (operation, network) {
        int read = time++;
        FOR_INPUTS (i, operation)
            operation->inputs[i]->last_read = MAX(operation->inputs[i]->last_read, read);
    }
    Slot *slots = NULL;
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (!tensor->producer)
            place(&slots, tensor, room_of(tensor, plan), 0);
    time = 0;
    FOR_OPERATIONS (operation, network)
        place(&slots, operation->output, room_of(operation->output, plan), time++);
    for (Slot *slot = slots; slot; slot = slot->next) {
        slot->start = network->floats[plan];
        network->floats[plan] += slot->floats + aligned(1); /* kernels read this far past the end */
    }
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier)
        if (tensor->slot)
            tensor->offsets[plan] =
                tensor->slot->start + aligned((tensor->slot->floats - room_of(tensor, plan)) / 2);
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
