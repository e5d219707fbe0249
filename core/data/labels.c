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

BoxSpan no_labels(void)
{
    static const LoomBox unlabelled = {.class_id = UNLABELLED};
    return (BoxSpan){&unlabelled, 1};
}

bool is_labelled(BoxSpan sample)
{
    return !sample.count || sample.boxes->class_id != UNLABELLED;
}

LoomLabel loom_label(const LoomMessage *labels, int32_t sample)
{
    BoxSpan rest = boxes_of(labels);
    boxes_take_sample(&rest, sample - 1);
    BoxSpan own = boxes_take_sample(&rest, sample);
    int32_t class_id = own.count ? own.boxes->class_id : LOOM_NO_CLASS;
    if (!labels->header.windows || labels->header.flags & LOOM_DROPPED || !is_labelled(own))
        return (LoomLabel){.kind = LOOM_UNLABELLED, .class_id = LOOM_NO_CLASS};
    if (own.count == 1 && own.boxes->w == 0 && own.boxes->h == 0)
        return (LoomLabel){.kind = LOOM_CLASS_LABEL, .class_id = class_id};
    return (LoomLabel){LOOM_BOX_LABELS, class_id, own.boxes, own.count};
}

LoomBox loom_class_label(int32_t class_id, int32_t sample)
{
    return (LoomBox){.score = 1, .class_id = class_id, .sample = sample};
}
