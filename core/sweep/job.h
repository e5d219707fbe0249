/* A run in progress. Each stage is an `evloom run` of its own, so a crash loses no other run. */
#ifndef SWEEP_JOB_H
#define SWEEP_JOB_H

#include <sys/resource.h>
#include <sys/types.h>

#include "sweep/sweep.h"

typedef struct {
    Run *run;
    int log;            /* locked for as long as this process or the stage lives */
    off_t stage_offset; /* where in the log the stage in hand began */
    int threads;
    pid_t child;
} Job;

typedef enum {
    JOB_RUNNING,
    JOB_FINISHED,
    JOB_FAILED,    /* the cause is set */
    JOB_ELSEWHERE, /* another process, or another job, is making this run */
} JobState;

/*
 * Takes the run and starts the first stage that it lacks. The stage inherits the caller's blocked
 * signals, and dies with the caller. Unless it is then running, the job is over.
 */
JobState job_begin(Job *job, Sweep *sweep, Run *run, int threads, LoomError *error);

/* Its stage has ended, as wait4() tells. Stores what came of it, and starts the next. */
JobState job_continue(Job *job, Sweep *sweep, int status, const struct rusage *usage,
                      LoomError *error);

/* Kills the stage. What the run has stored, its checkpoints too, is there for the next attempt. */
void job_abandon(Job *job);

#endif
