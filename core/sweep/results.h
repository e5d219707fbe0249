/* A sweep's folder. Each run has runs/KEY in it, with its log, its outputs and result.json. */
#ifndef SWEEP_RESULTS_H
#define SWEEP_RESULTS_H

#include <limits.h>

#include "sweep/sweep.h"

enum {
    RESULT_FORMAT = 1
};

typedef struct {
    char text[PATH_MAX];
} RunPath;

/* A file in the run's folder, or with NULL the folder. */
RunPath run_path(const Sweep *sweep, const Run *run, const char *name);

/* Makes the sweep's folder, unless it is there. */
bool results_make_folder(const Sweep *sweep, LoomError *error);

/* Reads what is stored of a run. A result that is damaged, stale or of another format is none. */
void result_read(Sweep *sweep, Run *run);

/* How many of its stages have finished. */
size_t result_stages(const Run *run);

bool result_is_whole(const Sweep *sweep, const Run *run);

/* "finished", "failed" or "pending". */
const char *result_status(const Sweep *sweep, const Run *run);

/* Why the run last failed, or NULL. */
const char *result_failure(const Run *run);

/* What --stats wrote for a stage, with its `cpu_seconds`, `settings` and `warnings`; or NULL. */
const cJSON *result_of_stage(const Run *run, size_t stage);

/* Stores the next stage's metrics, from the file that it wrote. It takes over `warnings`. */
bool result_add_stage(Sweep *sweep, Run *run, const char *stats, double cpu_seconds,
                      cJSON *warnings, LoomError *error);

/* Stores a failure. With `forget`, the stages that had finished go too. */
bool result_add_failure(const Sweep *sweep, Run *run, const char *cause, bool forget,
                        LoomError *error);

#endif
