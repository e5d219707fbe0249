#include "data/labels.h"

#include <math.h>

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

static bool clip_span(float *start, float *size, float limit)
{
    /* A span that lies inside keeps its size to the bit. */
    if (*start < 0 || *start + *size > limit) {
        float end = fminf(*start + *size, limit);
        *start = fmaxf(*start, 0);
        *size = end - *start;
    }
    return *size > 0;
}

bool box_clip(LoomBox *box, float width, float height)
{
    return clip_span(&box->x, &box->w, width) && clip_span(&box->y, &box->h, height);
}

LoomMapping mapping_inverse(LoomMapping to_sensor)
{
    return (LoomMapping){.scale_x = 1 / to_sensor.scale_x,
                         .scale_y = 1 / to_sensor.scale_y,
                         .shift_x = -to_sensor.shift_x / to_sensor.scale_x,
                         .shift_y = -to_sensor.shift_y / to_sensor.scale_y};
}

bool box_is_large(const LoomBox *box, float scale)
{
    return fminf(box->w, box->h) >= 10 * scale && hypotf(box->w, box->h) >= 30 * scale;
}
