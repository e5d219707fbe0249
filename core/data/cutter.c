/* evloom/windows.h: a windower as a node. */
#include <evloom/live.h>

#include "data/windower.h"

static void tell_deadline(LoomNode *node, const Windower *windower)
{
    WindowDeadline deadline = windower_deadline(windower);
    loom_set_deadline(node, deadline.window_us, deadline.phase_us);
}

bool loom_cutter_start(LoomCutter *self, LoomNode *node, const LoomStream *input,
                       LoomStream *outputs, int ports, LoomWindowTaker *take, LoomError *error)
{
    if (input->window_us > 0) /* so that trained weights record the true one */
        self->rule.window_us = input->window_us;
    self->windower = windower_new(self->rule, input, take, self, node, error);
    if (!self->windower)
        return false;
    for (int port = 0; port < ports; port++)
        outputs[port].window_us = windower_window_us(self->windower);
    tell_deadline(node, self->windower);
    return true;
}

bool loom_cutter_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    Windower *windower = ((LoomCutter *)state)->windower;
    bool pushed = windower_push(windower, input, error);
    tell_deadline(node, windower);
    return pushed;
}

bool loom_cutter_finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return windower_finish(((LoomCutter *)state)->windower, error);
}

void loom_cutter_stop(void *state)
{
    windower_free(((LoomCutter *)state)->windower);
}
