/*
 * The weights and the checkpoint on their way from the first process, which alone reads them, to
 * the others. Each gets the files' headers and the tensors of its own nodes.
 */
#ifndef RUNTIME_CLUSTER_WEIGHTS_TRANSFER_H
#define RUNTIME_CLUSTER_WEIGHTS_TRANSFER_H

#include "graph/placement.h"
#include "runtime/cluster/control.h"
#include "runtime/train/stored.h"

typedef struct {
    int copies[STORED_FILES];   /* where it arrives: files in memory, or -1 */
    char *mapped[STORED_FILES]; /* where it leaves */
    size_t bytes[STORED_FILES];
} WeightsTransfer;

void weights_transfer_init(WeightsTransfer *transfer);

bool weights_transfer_load(WeightsTransfer *transfer, const Stored *stored, LoomError *error);

void weights_transfer_send(const WeightsTransfer *transfer, const Stored *stored, const Plan *plan,
                           int process, ControlChannel *channel, const RoutingId *routing_id);

/* Takes a CONTROL_FILE or a CONTROL_PIECE. */
bool weights_transfer_take(WeightsTransfer *transfer, const ControlMessage *message,
                           LoomError *error);

/* After the channel has closed. */
void weights_transfer_close(WeightsTransfer *transfer);

#endif
