/* The passes over a finished list of operations, in the order in which they run. */
#ifndef NN_PASSES_H
#define NN_PASSES_H

#include "nn/network.h"

/* Outputs, and what the next pass takes over, count as read at the very end. */
void count_readers(LoomNetwork *network);

/* Makes a shortcut's sum a step of the convolution just before it. */
void fuse_sums(LoomNetwork *network);

/* Gives each operation the products of the network's precision, if the back end has them. */
void choose_products(LoomNetwork *network);

/* Sets all offsets and sizes, once the back end has begun the operations. */
void plan_memory(LoomNetwork *network);

#endif
