/* Several cameras' events as one stream. */
#include "base/numbers.h"
#include "time_join.h"

enum {
    LAYOUT_OVERLAY,
    LAYOUT_SIDE_BY_SIDE,
};

typedef struct {
    TimeJoin join;
    int layout;
} Merge;

static const LoomOption options[] = {
    LOOM_CHOICE(Merge, layout, "layout", "overlay",
                "put the inputs on the same pixels, or from left to right on a wider sensor",
                .choices = "overlay|side_by_side"),
    TIME_JOIN_OPTIONS(Merge),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *output,
                  LoomError *error)
{
    Merge *self = state;
    time_join_start(&self->join, node, inputs);
    output->window_us = 0;
    for (int port = 1; port < TIME_JOIN_INPUTS; port++) {
        const LoomStream *input = &inputs[port];
        if (self->layout == LAYOUT_SIDE_BY_SIDE) {
            self->join.inputs[port].x_shift = (uint16_t)output->width;
            output->width += input->width;
            output->view = (LoomView){0};
            output->height = MAX(output->height, input->height);
            output->sensor = (LoomSensor){output->width, output->height};
        } else if (input->kind &&
                   (input->width != inputs->width || input->height != inputs->height)) {
            return loom_fail(error,
                             "a is %dx%d and %s is %dx%d; give the readers one sensor=WxH, or "
                             "layout=side_by_side",
                             inputs->width, inputs->height, time_join_inputs[port].name,
                             input->width, input->height);
        }
    }
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    Merge *self = state;
    LoomMessage merged;
    if (!time_join_next(&self->join, node, &merged, error)) {
        loom_message_drop(&merged);
        return false;
    }
    if (!merged.header.windows)
        return true;
    merged.header.to_sensor = self->layout == LAYOUT_OVERLAY
                                  ? self->join.inputs[self->join.first_port].to_sensor
                                  : (LoomMapping){.scale_x = 1, .scale_y = 1};
    return loom_send(node, 0, &merged, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)error;
    time_join_finish(&((Merge *)state)->join, node);
    return true;
}

static void stop(void *state)
{
    time_join_stop(&((Merge *)state)->join);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "all of them, in time order"},
    {0},
};

LOOM_NODE(merge, Merge, .about = "Merges the events of several sources in time order.",
          .inputs = time_join_inputs, .outputs = outputs, .options = options,
          .traits = LOOM_PULLS | LOOM_UNCUTS, .start = start, .process = process, .finish = finish,
          .stop = stop);
