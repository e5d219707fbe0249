#include "sweep/schedule.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "base/stop_signals.h"
#include "sweep/job.h"
#include "sweep/results.h"

typedef struct {
    Sweep *sweep;
    const SweepSchedule *schedule;
    Tally *tally;
    Run **queue; /* a ring, with a place for each of the shard's runs */
    size_t first, waiting;
    Job *jobs;
    int running, idle_threads;
} Scheduler;

static void enqueue(Scheduler *self, Run *run)
{
    self->queue[(self->first + self->waiting++) % self->sweep->runs.count] = run;
}

static void fill_queue(Scheduler *self)
{
    Shard shard = self->schedule->shard;
    for (size_t turn = shard.index; turn < self->sweep->runs.count; turn += shard.count) {
        Run *run = sweep_run_in_turn(self->sweep, turn);
        result_read(self->sweep, run);
        self->tally->runs++;
        if (result_is_whole(self->sweep, run))
            self->tally->reused++;
        else
            enqueue(self, run);
    }
}

static void count_end(Scheduler *self, const Run *run, JobState state, const LoomError *error)
{
    *(state == JOB_FAILED ? &self->tally->failed : &self->tally->finished) += 1;
    self->schedule->on_progress(self->schedule->context, self->tally, run,
                                state == JOB_FAILED ? error->text : NULL);
}

/* With fewer runs left than cores, each gets several. */
static void start_jobs(Scheduler *self)
{
    for (size_t tries = self->waiting;
         tries && self->idle_threads && self->running < self->schedule->jobs; tries--) {
        size_t places = MIN(self->waiting, (size_t)(self->schedule->jobs - self->running));
        int threads = DIVIDE_UP(self->idle_threads, (int)places);
        Run *run = self->queue[self->first];
        self->first = (self->first + 1) % self->sweep->runs.count;
        self->waiting--;
        LoomError error;
        JobState state = job_begin(&self->jobs[self->running], self->sweep, run, threads, &error);
        if (state == JOB_RUNNING) {
            self->running++;
            self->idle_threads -= threads;
        } else if (state == JOB_ELSEWHERE) {
            enqueue(self, run);
        } else {
            count_end(self, run, state, &error);
        }
    }
}

static void collect_jobs(Scheduler *self)
{
    for (Job *job = self->jobs + self->running; job-- > self->jobs;) {
        int status;
        struct rusage usage;
        if (wait4(job->child, &status, WNOHANG, &usage) <= 0)
            continue;
        Job before = *job;
        LoomError error;
        JobState state = job_continue(job, self->sweep, status, &usage, &error);
        if (state == JOB_RUNNING)
            continue;
        *job = self->jobs[--self->running];
        self->idle_threads += before.threads;
        count_end(self, before.run, state, &error);
    }
}

/*
 * The stages inherit these as blocked. A stage that heard an interrupt would end early and well,
 * and pass for a finished one.
 */
static void block_signals(sigset_t *awaited, sigset_t *earlier)
{
    sigset_t blocked = stop_signals();
    sigaddset(&blocked, SIGCHLD);
    *awaited = stop_signals_heeded();
    sigaddset(awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, earlier);
}

static void work(Scheduler *self)
{
    /* Runs that are being made elsewhere are looked at again this often. */
    static const struct timespec patience = {.tv_nsec = 250000000};
    sigset_t awaited, earlier;
    block_signals(&awaited, &earlier);
    for (start_jobs(self); self->running || self->waiting; start_jobs(self)) {
        bool room = self->waiting && self->idle_threads && self->running < self->schedule->jobs;
        int number = sigtimedwait(&awaited, NULL, room ? &patience : NULL);
        if (number > 0 && number != SIGCHLD)
            break;
        collect_jobs(self);
    }
    while (self->running)
        job_abandon(&self->jobs[--self->running]);
    /* timeout(1) and make pass a signal on twice, and the report is still to be written. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &earlier, NULL);
}

bool sweep_execute(Sweep *sweep, const SweepSchedule *schedule, Tally *tally, LoomError *error)
{
    *tally = (Tally){0};
    Scheduler scheduler = {
        sweep,
        schedule,
        tally,
        .queue = arena_alloc(&sweep->arena, sweep->runs.count * sizeof(Run *), error),
        .jobs = arena_alloc(&sweep->arena, (size_t)schedule->jobs * sizeof(Job), error),
        .idle_threads = schedule->threads,
    };
    if (!scheduler.queue || !scheduler.jobs || !results_make_folder(sweep, error))
        return false;
    fill_queue(&scheduler);
    schedule->on_progress(schedule->context, tally, NULL, NULL);
    work(&scheduler);
    return true;
}
