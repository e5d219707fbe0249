/* Cuts events into windows and leaves them as events. */
#include "../common/cutter.h"
#include "../common/sending.h"

static const LoomOption options[] = {
    WINDOW_OPTION(Cutter, .recorded = true),
    WINDOW_EVENTS_OPTION(Cutter, .recorded = true),
    WINDOW_FORGET_OPTION(Cutter, ),
    {0},
};

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    (void)state;
    return send_same(node, 0, window, error);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    return cutter_start(state, node, input, output, 1, take, error);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "one message for each window"},
    {0},
};

LOOM_NODE(window, Cutter, CUTTER_NODE, .about = "Cuts events into windows, by time or by count.",
          .outputs = outputs, .options = options, .start = start, .process = cutter_process,
          .stop = cutter_stop);
