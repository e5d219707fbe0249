/*
 * When the windows of a live graph end. The nodes that cut them tell the supervisor, so that a
 * source whose camera is silent can sleep until a tick would close one.
 */
#ifndef RUNTIME_RHYTHM_H
#define RUNTIME_RHYTHM_H

#include "data/windower.h"

/* For a node with a windower, in `start` and after each push. Only a change is sent. */
void rhythm_tell(LoomNode *node, const Windower *windower);

/* For a source: the seconds of its camera's time from `t` until a window ends, or INFINITY. */
bool rhythm_ask(LoomNode *node, int64_t t, double *seconds, LoomError *error);

/* The supervisor's answer. While any rhythm has no phase yet, it is 0. */
double rhythm_wait(const WindowRhythm *rhythms, int count, int64_t t);

#endif
