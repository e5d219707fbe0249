#include "sending.h"

#include <stdlib.h>
#include <string.h>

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
    for (int port = 0; port < ports; port++) {
        LoomMessage message = loom_message_keep(&inputs[port]);
        if (!loom_send(node, port, &message, error))
            return false;
    }
    return true;
}

bool hold(Held *held, const LoomMessage *inputs, int ports, LoomError *error)
{
    if (!LIST_RESERVE(held, (size_t)ports, error))
        return false;
    for (int port = 0; port < ports; port++)
        held->items[held->count++] = loom_message_keep(&inputs[port]);
    return true;
}

void release(Held *held)
{
    for (size_t i = 0; i < held->count; i++)
        loom_message_drop(&held->items[i]);
    free(held->items);
    *held = (Held){0};
}
