#include <evloom/run.h>

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/plain_locale.h"
#include "runtime/meeting.h"
#include "runtime/stats.h"
#include "runtime/supervisor.h"
#include "runtime/workers.h"

enum {
    PROGRESS_MILLISECONDS = 100,
    USUAL_PATIENCE_SECONDS = 5,
};

struct LoomRun {
    const Plan *plan;
    LoomRunSettings settings;
    int bell; /* wakes the run when one of the next two has been set, or the crew has news */
    atomic_bool interrupted, aborted;
    atomic_int signal;
    double progress_at;
    Crew *crew; /* NULL unless this is one of several processes that were started apart */
    Host *host;
    Supervisor supervisor; /* zeroed in a process that another supervises */
    Workers workers;
    OutputFile *stats;
};

LoomGraph *loom_graph_load(const char *path, const char *const *settings, size_t count,
                           LoomError *error)
{
    locale_t callers = plain_locale_enter();
    Plan *plan = plan_load(path, &(PlanRequest){.settings = {settings, count}}, error);
    uselocale(callers);
    return plan;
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
    if (settings->patience <= 0)
        run->settings.patience = USUAL_PATIENCE_SECONDS;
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

void loom_run_signal(LoomRun *run, int number)
{
    atomic_compare_exchange_strong(&run->signal, &(int){0}, number);
    loom_run_interrupt(run);
}

int loom_run_signal_number(const LoomRun *run)
{
    return run->signal;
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

/* ---- Starting ---- */

static bool is_first(const LoomRun *run)
{
    return !run->crew || !run->crew->placement->own;
}

static bool meet(LoomRun *run, LoomError *error)
{
    LoomRunSettings *settings = &run->settings;
    run->crew = crew_new(run->plan, settings, run->bell, error);
    if (!run->crew || !meeting_hold(run->crew, error))
        return false;
    /* The first process alone speaks for the run. */
    if (!is_first(run))
        *settings = (LoomRunSettings){.threads = settings->threads,
                                      .patience = settings->patience,
                                      .context = settings->context,
                                      .on_failure = settings->on_failure};
    return true;
}

static Host *make_host(LoomRun *run, bool dry, LoomError *error)
{
    const LoomRunSettings *settings = &run->settings;
    Crew *crew = run->crew;
    Briefing briefing = {.placement = dry ? LOOM_PLACE_THREADS : settings->placement,
                         .ranks = 1,
                         .patience = settings->patience,
                         .dry = dry,
                         .tracing = settings->trace && !dry};
    Outside outside = {.copies = is_first(run) ? NULL : crew->shipment.copies};
    if (crew && crew->placement->copies) {
        briefing.placement = LOOM_PLACE_THREADS;
        briefing.rank = crew->placement->own;
        briefing.ranks = crew->placement->process_count;
    } else if (crew) {
        briefing.placement = LOOM_PLACE_AS_DRAWN;
        briefing.process = crew->placement->own;
        briefing.tracing = crew->tcp.directory.tracing;
        outside.tcp = &crew->tcp;
    }
    int threads = settings->threads > 0 ? settings->threads : cores_available();
    Cores *cores = cores_new(MIN(threads, CORES_LIMIT), error);
    return cores ? host_new(run->plan, &briefing, outside, cores, error) : NULL;
}

static bool open_supervisor(LoomRun *run, LoomError *error)
{
    const LoomRunSettings *settings = &run->settings;
    Host *host = run->host;
    if (host->briefing.ranks > 1)
        run->supervisor.ranks = (Ranks){run->crew, host, &run->aborted};
    return (!settings->stats || (run->stats = output_file_open(settings->stats, error))) &&
           (run->crew || host->layout.process_count == 1 ||
            private_folder_make(&host->briefing.folder, error)) &&
           supervisor_open(&run->supervisor, host, settings, error);
}

static bool launch(LoomRun *run, bool dry, LoomError *error)
{
    if (run->plan->unset)
        return loom_fail(error, "these parameters have no value: %s", run->plan->unset);
    Host *host = run->host = make_host(run, dry, error);
    if (!host)
        return false;
    if (run->crew && ((is_first(run) && !meeting_welcome(run->crew, &host->stored, error)) ||
                      !crew_watch(run->crew, error)))
        return false;
    /* Workers come first, since the supervisor's socket starts ZeroMQ's threads. */
    return (run->crew || workers_start(&run->workers, host, &run->settings, error)) &&
           (host->briefing.process || open_supervisor(run, error)) &&
           (run->crew || workers_greet(&run->workers, host, error)) && host_start(host, error);
}

/* ---- Running ---- */

/* The first process passes on what it is told, so a cause says where it arose. */
static bool fail_here(const LoomRun *run, LoomError *error)
{
    const Placement *apart = run->crew ? run->crew->placement : NULL;
    return apart && loom_fail_in(error, "process \"%s\"", apart->processes[apart->own].name);
}

static bool answer_bell(LoomRun *run, LoomError *error)
{
    eventfd_t rings;
    eventfd_read(run->bell, &rings);
    if (atomic_load(&run->aborted))
        return loom_fail(error, "the run was aborted") || fail_here(run, error);
    if (atomic_load(&run->interrupted) || (run->crew && atomic_load(&run->crew->interrupted))) {
        if (run->crew)
            atomic_compare_exchange_strong(&run->signal, &(int){0}, run->crew->signal);
        host_interrupt(run->host, run->signal);
        if (run->crew)
            crew_interrupt(run->crew, run->signal);
        else
            workers_interrupt(&run->workers, run->signal);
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

static bool is_over(const LoomRun *run)
{
    return is_first(run) ? supervisor_is_over(&run->supervisor) : atomic_load(&run->crew->ended);
}

/* A run in one process sleeps until there is something to do. */
static long sleep_milliseconds(const LoomRun *run)
{
    if (run->settings.on_progress)
        return PROGRESS_MILLISECONDS;
    if (run->host->layout.process_count == 1)
        return -1;
    double patience = run->settings.patience;
    return (long)ceil(1e3 * (run->crew ? beat_seconds(patience) : vigil_seconds(patience)));
}

static bool check_others(LoomRun *run, LoomError *error)
{
    if (!run->crew)
        return workers_check(&run->workers, run->host, error);
    return crew_check(run->crew, error) &&
           (tcp_check(&run->crew->tcp, error) || fail_here(run, error));
}

static bool supervise(LoomRun *run, LoomError *error)
{
    /* The bell stands where process 0 would have its line, and the nodes' socket last. */
    int lines = run->crew ? 1 : run->host->layout.process_count;
    void *nodes = run->supervisor.socket;
    zmq_pollitem_t items[PLAN_MAX_NODES + 2] = {{.fd = run->bell, .events = ZMQ_POLLIN}};
    for (int process = 1; process < lines; process++)
        items[process] = (zmq_pollitem_t){.fd = program_line(run->workers.programs[process]),
                                          .events = ZMQ_POLLIN};
    items[lines] = (zmq_pollitem_t){.socket = nodes, .events = ZMQ_POLLIN};

    while (!is_over(run)) {
        if (zmq_poll(items, lines + (nodes != NULL), sleep_milliseconds(run)) < 0) {
            if (errno == EINTR)
                continue;
            return wire_fail(error, "wait for the nodes");
        }
        if ((items[0].revents && !answer_bell(run, error)) ||
            (nodes && !supervisor_serve(&run->supervisor, error)))
            return false;
        for (int process = 1; process < lines; process++)
            if (items[process].revents)
                return workers_explain(&run->workers, run->plan, process, error);
        if (!is_over(run) && !check_others(run, error))
            return false;
        show_progress(run);
    }
    return is_first(run) || crew_check(run->crew, error);
}

/* ---- Ending ---- */

static bool conclude(LoomRun *run, double seconds, LoomError *error)
{
    Supervisor *supervisor = &run->supervisor;
    const History *history = &supervisor->trainer.history;
    bool whole = supervisor_check_whole(supervisor, &(LoomError){0});
    for (size_t i = 0; whole && run->settings.on_metric && i < history->count; i++)
        run->settings.on_metric(run->settings.context,
                                history_label(history, &history->curves[i]).text,
                                curve_last(&history->curves[i]).value);
    Stats stats = {run->plan, &run->host->layout, seconds, supervisor->totals, history, !whole};
    return (!supervisor->trace.file || trace_commit(&supervisor->trace, error)) &&
           (!run->stats || stats_write(&stats, run->stats, error));
}

static bool perform(LoomRun *run, bool dry, LoomError *error)
{
    locale_t callers = plain_locale_enter();
    bool done = !run->plan->placement || dry || meet(run, error);
    double start = clock_seconds();
    done = done && (launch(run, dry, error) || fail_here(run, error)) && supervise(run, error) &&
           (dry || !is_first(run) || conclude(run, clock_seconds() - start, error) ||
            fail_here(run, error)) &&
           (dry || !is_first(run) || supervisor_check_whole(&run->supervisor, error));
    if (!done && run->settings.on_failure)
        run->settings.on_failure(run->settings.context, error->text);
    if (run->crew)
        crew_part(run->crew, done ? NULL : error->text);
    LoomError later;
    done = workers_close(&run->workers, done, done ? error : &later) && done;
    supervisor_close(&run->supervisor);
    host_free(run->host);
    if (done && run->crew)
        mpi_finish(&run->crew->mpi);
    crew_free(run->crew);
    output_file_close(run->stats);
    uselocale(callers);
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
