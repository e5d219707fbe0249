/*
 * Starts the other processes of a run on this host, as srun would elsewhere. Each is told its plan
 * and where to call, and from then on is one of the cluster.
 */
#ifndef RUNTIME_CLUSTER_WORKERS_H
#define RUNTIME_CLUSTER_WORKERS_H

#include "base/cores.h"
#include "base/program.h"
#include "runtime/transport/transport.h"

typedef struct {
    const Plan *plan;
    const Layout *layout;
    Program *programs[PLAN_MAX_NODES + 1]; /* by process; the first is ourselves, and NULL */
} Workers;

/* `command` may be NULL. Whether or not it fails, end with workers_close(). */
bool workers_start(Workers *workers, const char *const *command, ProcessConfig config, Cores *cores,
                   LoomError *error);

/* Before they have met: fails if one has ended. */
bool workers_check(Workers *workers, LoomError *error);

/* Adds to the cause of a worker's loss its nodes, and how it ended. A `silent` one is killed. */
bool workers_explain(Workers *workers, int process, bool silent, LoomError *error);

/* Waits for them to leave, and kills slow ones, whose work is over. Fails if one has failed. */
bool workers_close(Workers *workers, bool done, LoomError *error);

/* What a worker has for leaving a run that has failed. */
enum {
    WORKER_ABANDONING_SECONDS = 2
};

/* In a worker: what it was told. Without a plan, `error` is empty if the run has given up. */
Plan *worker_read_config(ProcessConfig *config, Cores **cores, LoomError *error);

/* In a worker: whether the first process has gone, or given up. */
bool worker_is_orphaned(void);

#endif
