/* Checking, sending and holding messages, as many nodes do. */
#ifndef COMMON_SENDING_H
#define COMMON_SENDING_H

#include <evloom/node.h>

#include "base/list.h"
#include "data/labels.h"

/* Fails unless the first `ports` inputs have the same number of samples. */
bool check_batches(const LoomMessage *inputs, int ports, LoomError *error);

/* For a node that keeps state until LOOM_RESET. As a replica, it needs that on every message. */
bool check_replica_forgets(const LoomNode *node, const LoomHeader *header, LoomError *error);

/* Makes a copy of a network's stream into that of its boxes, which are in the sensor's pixels. */
void describe_boxes(LoomStream *stream);

/* These two send a copy. */
bool send_events(LoomNode *node, int port, const LoomHeader *header, const LoomEvents *events,
                 LoomError *error);
bool send_boxes(LoomNode *node, int port, const LoomHeader *header, BoxSpan boxes,
                LoomError *error);

/* Forwards each of the first `ports` inputs to the output of the same number. */
bool pass_on(LoomNode *node, const LoomMessage *inputs, int ports, LoomError *error);

/* The inputs of earlier calls, call by call. */
typedef LIST(LoomMessage) Held;

bool hold_inputs(Held *held, const LoomMessage *inputs, int ports, LoomError *error);

/* Drops the messages and frees the list, which may then be used again. */
void release_held(Held *held);

#endif
