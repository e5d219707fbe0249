/* For sources whose input is no file. */
#ifndef EVLOOM_LIVE_H
#define EVLOOM_LIVE_H

#include <evloom/node.h>

#pragma GCC visibility push(default)

/*
 * In a source's `start`: its input cannot be read again, as a pipe's cannot. If a signal then cuts
 * the run short, each output is kept as PATH.partial. A live stream has no need of this.
 */
void loom_unrepeatable(LoomNode *node);

#pragma GCC visibility pop

#endif
