/*
 * Several cameras' events in the same windows. The streams are merged, with each event's input in
 * the upper bits of its polarity, cut as any other stream is, and taken apart again.
 */
#include "data/windower.h"
#include "time_join.h"

typedef struct {
    LoomWindowRule rule;
    TimeJoin join;
    Windower *windower;
    bool wanted[TIME_JOIN_INPUTS];
} Align;

static const LoomOption options[] = {
    LOOM_WINDOW_OPTION(Align, .recorded = true),
    LOOM_EVENTS_OPTION(Align, ),
    LOOM_FORGET_OPTION(Align, ),
    TIME_JOIN_OPTIONS(Align),
    {0},
};

/* Returns how many of the events were that input's. `to` has room for all. */
static int64_t pick_out(const LoomEvents *from, int port, LoomEvents to)
{
    size_t count = 0;
    for (size_t i = 0; i < from->count; i++) {
        to.t[count] = from->t[i];
        to.x[count] = from->x[i];
        to.y[count] = from->y[i];
        to.p[count] = from->p[i] & 1;
        count += from->p[i] >> 1 == port;
    }
    return (int64_t)count;
}

static bool send_window(const Align *self, LoomNode *node, int port, const LoomMessage *window,
                        LoomError *error)
{
    LoomMessage own = {.header = window->header};
    if (!(window->header.flags & LOOM_BLANK)) {
        if (!loom_message_new(node, port, &window->header, window->header.count, &own, error))
            return false;
        LoomEvents all = loom_events(window);
        own.header.count = pick_out(&all, port, loom_events(&own));
        own.header.flags |= own.header.count ? 0 : LOOM_SILENT;
    }
    own.header.to_sensor = self->join.inputs[port].to_sensor;
    return loom_send(node, port, &own, error);
}

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    const Align *self = state;
    for (int port = 0; port < TIME_JOIN_INPUTS; port++)
        if (self->wanted[port] && !send_window(self, node, port, window, error))
            return false;
    return true;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    Align *self = state;
    time_join_start(&self->join, node, inputs);
    self->windower = windower_new(self->rule, &(LoomStream){0}, take, self, node, error);
    for (int port = 0; self->windower && port < TIME_JOIN_INPUTS; port++) {
        self->wanted[port] = loom_wanted(node, port);
        if (self->wanted[port] && !inputs[port].kind)
            return loom_fail(error, "its output %s is used, but nothing feeds that input",
                             time_join_inputs[port].name);
        self->join.inputs[port].p_shift = (uint8_t)(port << 1);
        outputs[port] = inputs[port];
        outputs[port].window_us = windower_window_us(self->windower);
    }
    return self->windower;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    Align *self = state;
    LoomMessage merged;
    bool done = time_join_next(&self->join, node, &merged, error) &&
                (!merged.header.windows || windower_push(self->windower, &merged, error));
    loom_message_drop(&merged);
    return done;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    Align *self = state;
    time_join_finish(&self->join, node);
    return windower_finish(self->windower, error);
}

static void stop(void *state)
{
    Align *self = state;
    windower_free(self->windower);
    time_join_stop(&self->join);
}

static const LoomPort outputs[] = {
    {"a", LOOM_EVENTS, .about = "one message for each window, with the events of input a"},
    {"b", LOOM_EVENTS, .about = "likewise for b"},
    {"c", LOOM_EVENTS, .about = "likewise for c"},
    {"d", LOOM_EVENTS, .about = "likewise for d"},
    {0},
};

LOOM_NODE(align, Align,
          .about = "Cuts the events of several sources into the same windows, so that what is made "
                   "of them can be joined.",
          .inputs = time_join_inputs, .outputs = outputs, .options = options,
          .traits = LOOM_PULLS | LOOM_UNCUTS | LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .finish = finish, .stop = stop);
