#include "representation.h"

enum {
    TENSOR,
    EVENTS,
};

const LoomPort representation_inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a stream, or windows that are already cut"},
    {0},
};

const LoomPort representation_outputs[] = {
    {.name = "tensor", .kinds = LOOM_TENSOR, .about = "one for each window"},
    {.name = "events", .kinds = LOOM_EVENTS, .about = "the same window's events"},
    {0},
};

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    const Representation *self = state;
    LoomMessage tensor = {.header = window->header};
    if (!(window->header.flags & LOOM_BLANK)) {
        if (!loom_message_new(node, TENSOR, &window->header, 1, &tensor, error))
            return false;
        LoomEvents events = loom_events(window);
        self->draw(state, &events, &tensor);
    }
    if (!loom_send(node, TENSOR, &tensor, error))
        return false;
    LoomMessage events = loom_message_keep(window);
    return loom_send(node, EVENTS, &events, error);
}

bool representation_start(Representation *self, LoomNode *node, const LoomStream *input,
                          LoomStream *outputs, int64_t channels, Drawer *draw, LoomError *error)
{
    self->draw = draw;
    self->width = (size_t)input->width;
    self->channels = (size_t)channels;
    self->cells = self->width * (size_t)input->height * self->channels;
    if (self->cells > REPRESENTATION_MAX_CELLS)
        return loom_fail(error, "%d channels of %dx%d take more than 1 GiB a window", (int)channels,
                         input->width, input->height);
    if (input->window_us > 0) /* so that trained weights record the true one */
        self->rule.window_us = input->window_us;
    self->windower = windower_new(self->rule, input, take, self, node, error);
    if (!self->windower)
        return false;
    outputs[TENSOR].channels = (int32_t)channels;
    outputs[TENSOR].stride = 1;
    outputs[TENSOR].window_us = outputs[EVENTS].window_us = windower_window_us(self->windower);
    return true;
}

bool representation_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    return windower_push(((Representation *)state)->windower, input, error);
}

bool representation_finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return windower_finish(((Representation *)state)->windower, error);
}

void representation_stop(void *state)
{
    windower_free(((Representation *)state)->windower);
}
