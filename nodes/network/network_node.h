/* All but `start` of a node that is a network of dense layers, with a port for each of its own. */
#ifndef NODES_NETWORK_NODE_H
#define NODES_NETWORK_NODE_H

#include "../common/node_parameters.h"
#include "nn/layers.h"
#include "precision.h"

/* The first member of such a node's state. */
typedef struct {
    int precision;
    Network network;
    Workspace memory;
    int64_t parameters_seen;
    int32_t input_stride, input_width;
    bool fixed;      /* its parameters are not the graph's, and never change */
    int empty_ports; /* after the network's outputs, which get messages of no size */
} NetworkNode;

/* Begins a network, and makes a value of each of the first `count` inputs. */
Network *network_node_begin(NetworkNode *self, LoomNode *node, const LoomStream *inputs, int count,
                            Value **values, LoomError *error);

/* Makes a value the next output, and describes its stream. False for a NULL value. */
bool network_node_output(NetworkNode *self, Value *value, LoomStream *outputs);

bool network_node_process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error);
bool network_node_backward(void *state, LoomNode *node, const LoomBackward *pass, LoomError *error);
void network_node_stop(void *state);

#define NETWORK_NODE_CALLBACKS                                                                     \
    .process = network_node_process, .backward = network_node_backward, .stop = network_node_stop

#endif
