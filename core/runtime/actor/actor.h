/* The actors of one process. Each is a thread that calls one node's callbacks. */
#ifndef RUNTIME_ACTOR_ACTOR_H
#define RUNTIME_ACTOR_ACTOR_H

#include "runtime/actor/host.h"
#include "runtime/train/parameters.h"

/* Each tells the supervisor how it ends. Whether or not this fails, end with actors_stop(). */
bool actors_start(Host *host, LoomError *error);

/* Stops them wherever they have come to, and frees them. */
void actors_stop(Host *host);

/* The parts of a node that the folders above this one need. */
Reporter *actor_reporter(LoomNode *node);
Parameters *actor_parameters(LoomNode *node);
const Plan *actor_plan(const LoomNode *node);
const char *actor_name(const LoomNode *node);
const LoomNodeType *actor_type(const LoomNode *node);

#endif
