/* What the node of a described network needs beyond evloom/network.h. */
#ifndef COMMON_NETWORK_NODE_H
#define COMMON_NETWORK_NODE_H

#include "nn/counting.h"
#include "nn/network.h"

typedef struct LoomNetworkRunner {
    LoomNetwork network;
    Workspace memory;
    Counter counter; /* unless its graph trains */
    int64_t parameters_seen;
    int32_t input_stride, input_width;
    bool frozen;     /* its parameters are not the graph's, and never change */
    bool remembers;  /* something passes from one window to the next */
    int empty_ports; /* after the network's outputs, which get messages of no size */
} NetworkRunner;

#endif
