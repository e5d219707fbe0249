#include "data/labels.h"

BoxSpan boxes_of(const LoomMessage *message)
{
    static const LoomBox none[1];
    if (!message->data)
        return (BoxSpan){none, 0};
    return (BoxSpan){message->data, (size_t)message->header.count};
}

BoxSpan boxes_take_sample(BoxSpan *rest, int32_t sample)
{
    BoxSpan taken = {rest->boxes, 0};
    while (taken.count < rest->count && taken.boxes[taken.count].sample <= sample)
        taken.count++;
    *rest = (BoxSpan){rest->boxes + taken.count, rest->count - taken.count};
    return taken;
}

LoomBox *boxes_copy(LoomBox *to, BoxSpan boxes, int32_t sample)
{
    for (size_t i = 0; i < boxes.count; i++) {
        to[i] = boxes.boxes[i];
        to[i].sample = sample;
    }
    return to + boxes.count;
}

bool is_labelled(BoxSpan sample)
{
    return !sample.count || sample.boxes->class_id != UNLABELLED;
}
