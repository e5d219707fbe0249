#include <evloom/run.h>

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "runtime/stats.h"
#include "runtime/supervisor.h"
#include "runtime/workers.h"

enum {
    PROGRESS_MILLISECONDS = 100
};

struct LoomRun {
    const Plan *plan;
    LoomRunSettings settings;
    int bell; /* wakes the supervisor when one of the next two has been set */
    atomic_bool interrupted, aborted;
    double progress_at;
    Host *host;
    Supervisor supervisor;
    Workers workers;
    OutputFile *stats;
};

LoomGraph *loom_graph_load(const char *path, const char *const *settings, size_t count,
                           LoomError *error)
{
    return plan_load(path, &(PlanRequest){.settings = {settings, count}}, error);
}

void loom_graph_free(LoomGraph *graph)
{
    plan_free(graph);
}

LoomRun *loom_run_new(const LoomGraph *graph, const LoomRunSettings *settings, LoomError *error)
{
    LoomRun *run = calloc(1, sizeof *run);
    int bell = run ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (bell < 0) {
        fail_errno(error, "cannot start");
        free(run);
        return NULL;
    }
    run->plan = graph;
    run->settings = *settings;
    run->bell = bell;
    return run;
}

static void ring(LoomRun *run, atomic_bool *reason)
{
    int saved = errno;
    atomic_store(reason, true);
    eventfd_write(run->bell, 1);
    errno = saved;
}

void loom_run_interrupt(LoomRun *run)
{
    ring(run, &run->interrupted);
}

void loom_run_abort(LoomRun *run)
{
    ring(run, &run->aborted);
}

void loom_run_free(LoomRun *run)
{
    if (run)
        close(run->bell);
    free(run);
}

static bool launch(LoomRun *run, bool dry, LoomError *error)
{
    const LoomRunSettings *settings = &run->settings;
    if (run->plan->unset)
        return loom_fail(error, "these parameters have no value: %s", run->plan->unset);
    Briefing briefing = {.placement = dry ? LOOM_PLACE_THREADS : settings->placement,
                         .dry = dry,
                         .tracing = settings->trace && !dry};
    int threads = settings->threads > 0 ? settings->threads : cores_available();
    Cores *cores = cores_new(MIN(threads, CORES_LIMIT), error);
    Host *host = cores ? host_new(run->plan, &briefing, cores, error) : NULL;
    run->host = host;
    if (!host || (settings->stats && !(run->stats = output_file_open(settings->stats, error))))
        return false;
    return (host->layout.process_count == 1 ||
            private_folder_make(&host->briefing.folder, error)) &&
           supervisor_open(&run->supervisor, host, settings, error) &&
           workers_start(&run->workers, host, settings->worker_command, error) &&
           host_start(host, error);
}

static bool answer_bell(LoomRun *run, LoomError *error)
{
    eventfd_t rings;
    eventfd_read(run->bell, &rings);
    if (atomic_load(&run->aborted))
        return loom_fail(error, "the run was aborted");
    if (atomic_load(&run->interrupted)) {
        host_interrupt(run->host);
        workers_interrupt(&run->workers);
    }
    return true;
}

static void show_progress(LoomRun *run)
{
    double now = clock_seconds();
    double since = MAX(run->progress_at, run->supervisor.flowing_since);
    if (!run->settings.on_progress || run->supervisor.flowing_since == 0 ||
        now < since + PROGRESS_MILLISECONDS * 1e-3)
        return;
    run->progress_at = now;
    LoomProgress progress = supervisor_progress(&run->supervisor);
    run->settings.on_progress(run->settings.context, &progress);
}

static bool supervise(LoomRun *run, LoomError *error)
{
    /* The bell stands where process 0 would have its line, and the nodes' socket last. */
    int processes = run->host->layout.process_count;
    zmq_pollitem_t items[PLAN_MAX_NODES + 2] = {{.fd = run->bell, .events = ZMQ_POLLIN}};
    for (int process = 1; process < processes; process++)
        items[process] = (zmq_pollitem_t){.fd = program_line(run->workers.programs[process]),
                                          .events = ZMQ_POLLIN};
    items[processes] = (zmq_pollitem_t){.socket = run->supervisor.socket, .events = ZMQ_POLLIN};

    while (!supervisor_is_over(&run->supervisor)) {
        long patience = run->settings.on_progress ? PROGRESS_MILLISECONDS : -1;
        if (zmq_poll(items, processes + 1, patience) < 0) {
            if (errno == EINTR)
                continue;
            return wire_fail(error, "wait for the nodes");
        }
        if ((items[0].revents && !answer_bell(run, error)) ||
            !supervisor_serve(&run->supervisor, error))
            return false;
        for (int process = 1; process < processes; process++)
            if (items[process].revents)
                return workers_explain(&run->workers, run->plan, process, error);
        show_progress(run);
    }
    return true;
}

static bool conclude(LoomRun *run, double seconds, LoomError *error)
{
    Supervisor *supervisor = &run->supervisor;
    const History *history = &supervisor->trainer.history;
    for (size_t i = 0; run->settings.on_metric && i < history->count; i++)
        run->settings.on_metric(run->settings.context,
                                history_label(history, &history->curves[i]).text,
                                curve_last(&history->curves[i]).value);
    Stats stats = {run->plan, &run->host->layout, seconds, supervisor->totals, history};
    return (!supervisor->trace.file || trace_commit(&supervisor->trace, error)) &&
           (!run->stats || stats_write(&stats, run->stats, error));
}

static bool perform(LoomRun *run, bool dry, LoomError *error)
{
    double start = clock_seconds();
    bool done = launch(run, dry, error) && supervise(run, error) &&
                (dry || conclude(run, clock_seconds() - start, error));
    LoomError later;
    done = workers_close(&run->workers, done ? error : &later) && done;
    supervisor_close(&run->supervisor);
    host_free(run->host);
    output_file_close(run->stats);
    return done;
}

bool loom_run_execute(LoomRun *run, LoomError *error)
{
    return perform(run, false, error);
}

bool loom_run_check(LoomRun *run, LoomError *error)
{
    return perform(run, true, error);
}
