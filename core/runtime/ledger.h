/*
 * The supervisor's record of rounds that are still open. Nodes near the source run ahead, so that
 * several may be; they close in order, each once every node has reported on it.
 */
#ifndef RUNTIME_LEDGER_H
#define RUNTIME_LEDGER_H

#include "runtime/wire.h"

/* An attachment as it came. */
typedef struct Parcel {
    void *data;
    size_t bytes;
    struct Parcel *next;
} Parcel;

typedef struct {
    bool reported;
    Report report;
    Parcel *figures; /* one array of Figure */
    Parcel *tensors; /* each a TensorLabel and its data, the earliest first */
} Entry;

typedef struct Page {
    int reported;
    struct Page *next;
    Entry entries[]; /* for each node */
} Page;

typedef struct {
    int node_count;
    Page *oldest;
} Ledger;

/* Files a WIRE_TENSOR or WIRE_REPORT, and takes over its attachment even on failure. */
bool ledger_file(Ledger *ledger, int node, const Envelope *envelope, void *attached, size_t bytes,
                 LoomError *error);

/* The oldest round if it is complete, else NULL. */
Page *ledger_complete(const Ledger *ledger);

void ledger_drop_oldest(Ledger *ledger);

void ledger_free(Ledger *ledger);

#endif
