/* Hears every actor of a run, wherever it is, and answers. */
#ifndef RUNTIME_SUPERVISOR_H
#define RUNTIME_SUPERVISOR_H

#include "runtime/cluster/ranks.h"
#include "runtime/live/latency.h"
#include "runtime/observe/deadlock.h"
#include "runtime/observe/trace.h"
#include "runtime/train/trainer.h"

typedef struct {
    Wire wire;
    bool learns;
    bool awaits_history;
    double fraction; /* negative until it has told its progress */
} NodeChannel;

typedef struct {
    const Host *host;
    const LoomRunSettings *settings;
    void *socket;
    NodeChannel peers[PLAN_MAX_NODES];
    Totals totals[PLAN_MAX_NODES];
    int ready, done; /* how many nodes are */
    int64_t parameters;
    bool all_reported;
    double flowing_since; /* 0 until the sources have been let go */
    Waits waits;
    LatencyTracker latency;
    WindowDeadline deadlines[PLAN_MAX_NODES];
    LoomError cut_short; /* why a live stream was, or empty */
    OpenRounds rounds;
    Trainer trainer;
    Trace trace;
    Ranks ranks;
} Supervisor;

/* `supervisor` is zeroed but for `ranks`. Whether or not it fails, end with supervisor_close(). */
bool supervisor_open(Supervisor *supervisor, const Host *host, const LoomRunSettings *settings,
                     LoomError *error);

/* Deals with the packets that have come, without waiting. A node's failure is its failure. */
bool supervisor_serve(Supervisor *supervisor, LoomError *error);

/* Whether all nodes have finished or, in a dry run, started. */
bool supervisor_is_over(const Supervisor *supervisor);

/* Once it is over: fails if a signal or a camera's fault cut it short, and says what is left. */
bool supervisor_check_whole(const Supervisor *supervisor, LoomError *error);

LoomProgress supervisor_progress(const Supervisor *supervisor);

void supervisor_close(Supervisor *supervisor);

#endif
