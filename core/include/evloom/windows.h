/*
 * Cutting a stream of events into windows, as docs/windows.md describes. A node begins its state
 * with a LoomCutter, calls loom_cutter_start(), and then gets one window at a time.
 */
#ifndef EVLOOM_WINDOWS_H
#define EVLOOM_WINDOWS_H

#include <evloom/node.h>

#pragma GCC visibility push(default)

enum {
    LOOM_MAX_WINDOW_EVENTS = 1 << 26 /* more is an error */
};

typedef struct {
    int64_t window_us;
    int64_t events; /* if not 0, each window holds this many, and window_us is not used */
    /*
     * For this long, empty windows come one by one, for nodes that remember. The rest of a silence
     * is one blank, and the window after it has LOOM_RESET.
     */
    int64_t forget_us;
    bool reset_each; /* every window has LOOM_RESET, and every silence is one blank */
} LoomWindowRule;

/* The rows of an option table for a LoomWindowRule that is the field `rule` of a node's state. */
#define LOOM_WINDOW_OPTION(State, ...)                                                             \
    LOOM_DURATION(State, rule.window_us, "window", "50ms",                                         \
                  "the length of a window, unless the input is already cut", .min = 1,             \
                  .max = 3600e6, __VA_ARGS__)
#define LOOM_FORGET_OPTION(State, ...)                                                             \
    LOOM_DURATION(State, rule.forget_us, "forget", "2s",                                           \
                  "the silence after which carried state is reset", .min = 0, .max = 3600e6,       \
                  __VA_ARGS__)
#define LOOM_EVENTS_OPTION(State, ...)                                                             \
    LOOM_INTEGER(State, rule.events, "events", "", "cut by this many events instead of by time",   \
                 .min = 1, .max = LOOM_MAX_WINDOW_EVENTS, __VA_ARGS__)

/*
 * Takes one window: a blank, or an events message whose times never step back. An empty one has
 * LOOM_SILENT. To pass it on, use loom_forward().
 */
typedef bool LoomWindowTaker(void *state, LoomNode *node, const LoomMessage *window,
                             LoomError *error);

typedef struct {
    LoomWindowRule rule;
    struct Windower *windower;
} LoomCutter;

/* `take` gets the node's state. Sets window_us in each of the first `ports` outputs. */
bool loom_cutter_start(LoomCutter *self, LoomNode *node, const LoomStream *input,
                       LoomStream *outputs, int ports, LoomWindowTaker *take, LoomError *error);

/* A node's callbacks, or for its own to call. */
bool loom_cutter_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error);
bool loom_cutter_finish(void *state, LoomNode *node, LoomError *error);
void loom_cutter_stop(void *state);

__attribute__((unused)) static const LoomPort loom_cutter_inputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "a stream, or windows that are already cut"},
    {0},
};

/* The fields of LOOM_NODE that are the same for all such nodes. */
#define LOOM_CUTTER_NODE                                                                           \
    .inputs = loom_cutter_inputs, .traits = LOOM_CUTS_WINDOWS | LOOM_SEES_BLANKS,                  \
    .finish = loom_cutter_finish

#pragma GCC visibility pop

#endif
