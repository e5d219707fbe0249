/* Cuts events into windows and leaves them as events. */
#include <evloom/windows.h>

static const LoomOption options[] = {
    LOOM_WINDOW_OPTION(LoomCutter, .recorded = true),
    LOOM_EVENTS_OPTION(LoomCutter, .recorded = true),
    LOOM_FORGET_OPTION(LoomCutter, ),
    {0},
};

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    (void)state;
    return loom_forward(node, 0, window, error);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    return loom_cutter_start(state, node, input, output, 1, take, error);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "one message for each window"},
    {0},
};

LOOM_NODE(window, LoomCutter, LOOM_CUTTER_NODE,
          .about = "Cuts events into windows, by time or by count.", .outputs = outputs,
          .options = options, .start = start, .process = loom_cutter_process,
          .stop = loom_cutter_stop);
