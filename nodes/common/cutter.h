/* What the nodes share whose first input is events that they cut into windows. */
#ifndef COMMON_CUTTER_H
#define COMMON_CUTTER_H

#include "data/windower.h"

/* It begins such a node's state, so windower.h's option rows can name it as the State. */
typedef struct {
    WindowRule rule;
    Windower *windower;
} Cutter;

/* `take` gets the node's state. Sets window_us in each of the first `ports` outputs. */
bool cutter_start(Cutter *self, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  int ports, WindowTaker *take, LoomError *error);

bool cutter_process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error);
bool cutter_finish(void *state, LoomNode *node, LoomError *error);
void cutter_stop(void *state);

extern const LoomPort cutter_inputs[];

/* The fields of LOOM_NODE that are the same for all of them. */
#define CUTTER_NODE                                                                                \
    .inputs = cutter_inputs, .traits = LOOM_CUTS_WINDOWS | LOOM_SEES_BLANKS, .finish = cutter_finish

#endif
