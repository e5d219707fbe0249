/*
 * When the windows of a live graph end. The nodes that cut them tell the supervisor, so that a
 * source whose camera is silent can sleep until a tick would close one. evloom/live.h has their
 * side.
 */
#ifndef RUNTIME_LIVE_DEADLINE_H
#define RUNTIME_LIVE_DEADLINE_H

#include "data/windower.h"

/* The supervisor's answer. While any deadline has no phase yet, it is 0. */
double deadline_wait(const WindowDeadline *deadlines, int count, int64_t t);

#endif
