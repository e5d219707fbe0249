/*
 * The weights and the checkpoint on their way from the first process, which alone reads them, to
 * the others. Each gets the files' headers and the tensors of its own nodes.
 */
#ifndef RUNTIME_SHIPMENT_H
#define RUNTIME_SHIPMENT_H

#include "graph/placement.h"
#include "runtime/line.h"
#include "runtime/stored.h"

typedef struct {
    int copies[STORED_FILES];   /* where it arrives: files in memory, or -1 */
    char *mapped[STORED_FILES]; /* where it leaves */
    size_t bytes[STORED_FILES];
} Shipment;

void shipment_init(Shipment *shipment);

bool shipment_load(Shipment *shipment, const Stored *stored, LoomError *error);

void shipment_send(const Shipment *shipment, const Stored *stored, const Plan *plan, int process,
                   Line *line, const Caller *caller);

/* Takes a NOTE_FILE or a NOTE_PIECE. */
bool shipment_take(Shipment *shipment, const Note *note, LoomError *error);

/* After the line has closed. */
void shipment_close(Shipment *shipment);

#endif
