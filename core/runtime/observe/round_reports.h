/*
 * The supervisor's record of rounds that are still open. Nodes near the source run ahead, so that
 * several may be; they close in order, each once every node has reported on it.
 */
#ifndef RUNTIME_OBSERVE_ROUND_REPORTS_H
#define RUNTIME_OBSERVE_ROUND_REPORTS_H

#include "base/list.h"
#include "runtime/transport/wire.h"

/* An attachment as it came. */
typedef struct {
    void *data;
    size_t bytes;
} Attachment;

typedef struct {
    bool reported;
    Report report;
    Attachment metrics;       /* one array of Metric */
    LIST(Attachment) tensors; /* each a TensorLabel and its data, the earliest first */
} NodeReport;

typedef struct RoundReports {
    int reported;
    struct RoundReports *next;
    NodeReport nodes[]; /* for each node */
} RoundReports;

typedef struct {
    int node_count;
    RoundReports *oldest;
} OpenRounds;

/* Files a WIRE_TENSOR or WIRE_REPORT, and takes over its attachment unless it fails. */
bool open_rounds_add(OpenRounds *rounds, int node, const Envelope *envelope, Attachment attachment,
                     LoomError *error);

/* The oldest round if it is complete, else NULL. */
RoundReports *open_rounds_complete(const OpenRounds *rounds);

void open_rounds_drop_oldest(OpenRounds *rounds);

void open_rounds_free(OpenRounds *rounds);

#endif
