/*
 * Training as the actors see it. The source decides the order of the rounds, and the end of each
 * passes down every edge behind its last message.
 */
#ifndef RUNTIME_ROUNDS_H
#define RUNTIME_ROUNDS_H

#include "runtime/host.h"

/* A resumed run first saves, since the one before may have died between checkpoint and weights. */
Round round_first(const Host *host);

/* After the last comes ROUND_REST. */
Round round_after(Host *host, Round round);

/* Passes the end of a round on, does this node's part in it, and reports. */
bool round_close(LoomNode *node, Round round, LoomError *error);

#endif
