#include "sending.h"

#include <stdlib.h>
#include <string.h>

#include "data/message.h"

bool check_batches(const LoomMessage *inputs, int ports, LoomError *error)
{
    for (int port = 1; port < ports; port++)
        if (inputs[port].header.count != inputs->header.count)
            return loom_fail(error, "its inputs hold batches of different sizes");
    return true;
}

bool check_replica_forgets(const LoomNode *node, const LoomHeader *header, LoomError *error)
{
    return !loom_is_replica(node) || header->flags & LOOM_RESET ||
           loom_fail(error, "it keeps state from one window to the next, so it can have replicas "
                            "only with memory=reset");
}

void describe_boxes(LoomStream *stream)
{
    stream->width = stream->sensor.width;
    stream->height = stream->sensor.height;
    stream->channels = stream->bins = 0;
    stream->stride = 1;
    stream->view = (LoomView){0};
}

bool send_events(LoomNode *node, int port, const LoomHeader *header, const LoomEvents *events,
                 LoomError *error)
{
    LoomMessage message;
    if (!loom_message_new(node, port, header, (int64_t)events->count, &message, error))
        return false;
    events_copy(loom_events(&message), 0, events, 0, events->count);
    return loom_send(node, port, &message, error);
}

bool send_boxes(LoomNode *node, int port, const LoomHeader *header, BoxSpan boxes, LoomError *error)
{
    LoomMessage message;
    if (!loom_message_new(node, port, header, (int64_t)boxes.count, &message, error))
        return false;
    if (boxes.count)
        memcpy(message.data, boxes.boxes, boxes.count * sizeof(LoomBox));
    return loom_send(node, port, &message, error);
}

bool pass_on(LoomNode *node, const LoomMessage *inputs, int ports, LoomError *error)
{
    for (int port = 0; port < ports; port++)
        if (!loom_forward(node, port, &inputs[port], error))
            return false;
    return true;
}

bool hold_inputs(Held *held, const LoomMessage *inputs, int ports, LoomError *error)
{
    if (!LIST_RESERVE(held, (size_t)ports, error))
        return false;
    for (int port = 0; port < ports; port++)
        held->items[held->count++] = loom_message_keep(&inputs[port]);
    return true;
}

void release_held(Held *held)
{
    for (size_t i = 0; i < held->count; i++)
        loom_message_drop(&held->items[i]);
    free(held->items);
    *held = (Held){0};
}
