/*
 * The other processes of a run. Each has a line to the supervisor, on which it gets the plan and
 * then a byte if the run is interrupted, and another once it is done. When the line closes, at
 * either end, the worker's part ends.
 */
#ifndef RUNTIME_WORKERS_H
#define RUNTIME_WORKERS_H

#include <evloom/run.h>

#include "base/program.h"
#include "runtime/host.h"

typedef struct {
    const Layout *layout;
    Program *programs[PLAN_MAX_NODES + 1]; /* by process; the first is ourselves, and NULL */
    int stopped_looks[PLAN_MAX_NODES + 1];
    double next_look;
} Workers;

/* They wait to be greeted. Whether or not it fails, end with workers_close(). */
bool workers_start(Workers *workers, const Host *host, const LoomRunSettings *settings,
                   LoomError *error);

/* Gives each the plan and its briefing. */
bool workers_greet(Workers *workers, const Host *host, LoomError *error);

void workers_interrupt(Workers *workers, int signal);

/* How often the processes of one host look whether one of them has been stopped. */
double vigil_seconds(double patience);

/* Fails if one has been stopped for longer than the run's patience. Call it at least that often. */
bool workers_check(Workers *workers, const Host *host, LoomError *error);

/* For a worker whose line has stirred before its time: sets the cause, and returns false. */
bool workers_explain(Workers *workers, const Plan *plan, int process, LoomError *error);

/* Tells them to stop, and waits. Those that take too long are killed. Fails if one had failed. */
bool workers_close(Workers *workers, bool done, LoomError *error);

#endif
