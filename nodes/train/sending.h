/* Sending and holding messages, as several of these nodes do. */
#ifndef TRAIN_SENDING_H
#define TRAIN_SENDING_H

#include <evloom/node.h>

#include "base/list.h"
#include "data/labels.h"

bool send_boxes(LoomNode *node, int port, const LoomHeader *header, BoxSpan boxes,
                LoomError *error);

/* Sends each of the first `ports` inputs on, uncopied, to the output of the same number. */
bool pass_on(LoomNode *node, const LoomMessage *inputs, int ports, LoomError *error);

/* The inputs of earlier calls, call by call. */
typedef LIST(LoomMessage) Held;

bool hold(Held *held, const LoomMessage *inputs, int ports, LoomError *error);

/* Drops the messages and frees the list, which may then be used again. */
void release(Held *held);

#endif
