/* Where a network's values lie in a pass's memory. */
#ifndef NN_PLACEMENT_H
#define NN_PLACEMENT_H

#include "nn/network.h"

/* Lets the layers of a complete network merge, and then sets all offsets and sizes. */
void network_place(Network *network);

#endif
