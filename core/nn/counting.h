/* Counts a network's parameters and arithmetic. Norms, activations and neurons are not counted. */
#ifndef NN_COUNTING_H
#define NN_COUNTING_H

#include "data/cost.h"
#include "nn/backend.h"

/* Zeroed, it has counted nothing. */
typedef struct Counter {
    Cost cost;
    Workspace reach; /* give its data to free() */
} Counter;

/* Adds what follows from the network's shape alone. */
void count_windows(Counter *counter, const LoomNetwork *network, size_t windows);

/* After an operation's forward pass: adds the spikes that it fired, and the additions it made. */
bool count_spikes(Counter *counter, const Operation *operation, const OperationPass *pass,
                  LoomError *error);

#endif
