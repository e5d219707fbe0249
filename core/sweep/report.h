/* A sweep's page and table, made of all that its folder holds, whichever shard stored it. */
#ifndef SWEEP_REPORT_H
#define SWEEP_REPORT_H

#include "base/output_file.h"
#include "sweep/sweep.h"

#define SWEEP_PAGE "report.html"
#define SWEEP_TABLE "results.csv"

/*
 * Writes both files into the sweep's folder. Those of another build of evloom, whose runs this one
 * cannot report again, first move into the folder `earlier`, which is otherwise NULL.
 */
bool sweep_report(Sweep *sweep, const char **earlier, LoomError *error);

/* Its two halves, once the metrics are gathered. Each commits its file. */
bool sweep_write_page(Sweep *sweep, OutputFile *file, LoomError *error);
bool sweep_write_table(Sweep *sweep, OutputFile *file, LoomError *error);

#endif
