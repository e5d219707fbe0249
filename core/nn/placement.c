#include "nn/placement.h"

#include <limits.h>

#include "base/numbers.h"
#include "nn/layer.h"

enum {
    ALIGNED_FLOATS = MEMORY_ALIGNMENT / sizeof(float)
};

static size_t room_of(const Value *value)
{
    return ROUND_UP(extent_floats(value->extent), ALIGNED_FLOATS);
}

/* Outputs, and what the next pass takes over, are needed to the end. */
static void count_readers(Network *network)
{
    for (Value *value = network->latest_value; value; value = value->earlier) {
        Value *lasting = value->output >= 0 ? value : NULL;
        Value *read[] = {lasting, value->source, value->source ? value : NULL};
        for (size_t i = 0; i < COUNT_OF(read); i++)
            if (read[i]) {
                read[i]->readers++;
                read[i]->last_read = INT_MAX;
            }
        network->has_state |= value->source != NULL;
    }
    for (Layer *layer = network->first_layer; layer; layer = layer->later)
        for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++)
            layer->inputs[i]->readers++;
}

static void settle_layers(Network *network)
{
    for (Layer *layer = network->first_layer; layer; layer = layer->later)
        if (layer->kind->settle && !layer->kind->settle(layer)) {
            layer->earlier->later = layer->later;
            *(layer->later ? &layer->later->earlier : &network->last_layer) = layer->earlier;
        }
}

/*
 * Gives a value its own place, and the lowest shared one that is free at this layer. `live` lists
 * the values that hold shared places, from the lowest.
 */
static void place(Network *network, Value **live, Value *value, int time)
{
    if (value->input < 0 && value->output < 0) {
        value->offset = network->kept_floats;
        network->kept_floats += room_of(value);
    }
    size_t offset = 0;
    for (; *live; live = &(*live)->above) {
        while (*live && (*live)->last_read < time)
            *live = (*live)->above;
        if (!*live || (*live)->shared_offset >= offset + room_of(value))
            break;
        offset = (*live)->shared_offset + room_of(*live);
    }
    value->shared_offset = offset;
    value->above = *live;
    *live = value;
    network->shared_floats = MAX(network->shared_floats, offset + room_of(value));
}

void network_place(Network *network)
{
    count_readers(network);
    settle_layers(network);
    int time = 0;
    for (Layer *layer = network->first_layer; layer; layer = layer->later, time++)
        for (int i = 0; i < LAYER_INPUTS && layer->inputs[i]; i++)
            layer->inputs[i]->last_read = MAX(layer->inputs[i]->last_read, time);
    Value *live = NULL;
    for (Value *value = network->latest_value; value; value = value->earlier)
        if (!value->producer)
            place(network, &live, value, 0);
    time = 0;
    for (Layer *layer = network->first_layer; layer; layer = layer->later, time++) {
        place(network, &live, layer->output, time);
        layer->notes_offset = network->kept_floats;
        network->kept_floats += ROUND_UP(layer->note_floats, ALIGNED_FLOATS);
    }
}
