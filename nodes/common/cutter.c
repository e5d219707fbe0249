#include "cutter.h"

#include "runtime/rhythm.h"

const LoomPort cutter_inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a stream, or windows that are already cut"},
    {0},
};

bool cutter_start(Cutter *self, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  int ports, WindowTaker *take, LoomError *error)
{
    if (input->window_us > 0) /* so that trained weights record the true one */
        self->rule.window_us = input->window_us;
    self->windower = windower_new(self->rule, input, take, self, node, error);
    if (!self->windower)
        return false;
    for (int port = 0; port < ports; port++)
        outputs[port].window_us = windower_window_us(self->windower);
    rhythm_tell(node, self->windower);
    return true;
}

bool cutter_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    Windower *windower = ((Cutter *)state)->windower;
    bool pushed = windower_push(windower, input, error);
    rhythm_tell(node, windower);
    return pushed;
}

bool cutter_finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return windower_finish(((Cutter *)state)->windower, error);
}

void cutter_stop(void *state)
{
    windower_free(((Cutter *)state)->windower);
}
