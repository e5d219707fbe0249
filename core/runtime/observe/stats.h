/* The metrics of a whole run, as JSON. */
#ifndef RUNTIME_OBSERVE_STATS_H
#define RUNTIME_OBSERVE_STATS_H

#include "base/output_file.h"
#include "runtime/observe/history.h"
#include "runtime/transport/layout.h"

typedef struct {
    const Plan *plan;
    const Layout *layout;
    double seconds;
    const Totals *totals; /* for each node */
    const History *history;
    bool incomplete;
} Stats;

/* Writes and commits the file. Its peak of memory is the sum of the processes' peaks. */
bool stats_write(const Stats *stats, OutputFile *file, LoomError *error);

/* The most memory that this process has held; 0 if the system does not say. */
int64_t peak_rss_bytes(void);

#endif
