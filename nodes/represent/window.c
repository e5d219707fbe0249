/* Cuts events into windows and leaves them as events. */
#include <evloom/node.h>

#include "data/windower.h"

typedef struct {
    WindowRule rule;
    Windower *windower;
} Window;

static const LoomOption options[] = {
    WINDOW_OPTION(Window, .recorded = true),
    WINDOW_EVENTS_OPTION(Window, .recorded = true),
    WINDOW_FORGET_OPTION(Window, ),
    {0},
};

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    (void)state;
    LoomMessage events = loom_message_keep(window);
    return loom_send(node, 0, &events, error);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Window *self = state;
    if (inputs->window_us > 0) /* so that trained weights record the true one */
        self->rule.window_us = inputs->window_us;
    self->windower = windower_new(self->rule, inputs, take, self, node, error);
    if (self->windower)
        outputs->window_us = windower_window_us(self->windower);
    return self->windower;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    return windower_push(((Window *)state)->windower, inputs, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return windower_finish(((Window *)state)->windower, error);
}

static void stop(void *state)
{
    windower_free(((Window *)state)->windower);
}

static const LoomPort inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a stream"},
    {0},
};

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "one message for each window"},
    {0},
};

LOOM_NODE(window, Window, .about = "Cuts events into windows, by time or by count.",
          .inputs = inputs, .outputs = outputs, .options = options,
          .traits = LOOM_CUTS_WINDOWS | LOOM_SEES_BLANKS, .start = start, .process = process,
          .finish = finish, .stop = stop);
