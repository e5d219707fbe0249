#include <evloom/run.h>

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/plain_locale.h"
#include "base/resources.h"
#include "data/cost.h"
#include "runtime/actor/actor.h"
#include "runtime/cluster/rendezvous.h"
#include "runtime/cluster/workers.h"
#include "runtime/observe/stats.h"
#include "runtime/supervisor.h"

enum {
    PROGRESS_MILLISECONDS = 100,
    USUAL_PATIENCE_SECONDS = 5,
};

struct LoomRun {
    LoomRunSettings settings;
    Host host;
    Interrupt abort; /* its event also wakes the run when the cluster has ended */
    double progress_at;
    Cluster *cluster; /* NULL while there is one process */
    bool is_worker;
    bool cause_unheard;    /* by the first process */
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

static bool open_event(Interrupt *interrupt)
{
    return (interrupt->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0;
}

LoomRun *loom_run_new(const LoomGraph *graph, const LoomRunSettings *settings, LoomError *error)
{
    LoomRun *run = memory_new(sizeof *run, error);
    if (!run)
        return NULL;
    *run = (LoomRun){*settings,
                     {graph, .transport.plan = graph, .interrupt.event = -1, .stop.event = -1},
                     .abort.event = -1};
    if (settings->patience <= 0)
        run->settings.patience = USUAL_PATIENCE_SECONDS;
    if (open_event(&run->abort) && open_event(&run->host.interrupt) && open_event(&run->host.stop))
        return run;
    fail_errno(error, "cannot start");
    loom_run_free(run);
    return NULL;
}

void loom_run_interrupt(LoomRun *run)
{
    interrupt_raise(&run->host.interrupt, 0);
}

void loom_run_signal(LoomRun *run, int number)
{
    interrupt_raise(&run->host.interrupt, number);
}

int loom_run_signal_number(const LoomRun *run)
{
    return run->host.interrupt.signal;
}

void loom_run_abort(LoomRun *run)
{
    interrupt_raise(&run->abort, 0);
}

void loom_run_free(LoomRun *run)
{
    if (!run)
        return;
    close(run->abort.event);
    close(run->host.interrupt.event);
    close(run->host.stop.event);
    free(run);
}

/* ---- Starting ---- */

static bool is_first(const LoomRun *run)
{
    return !run->cluster || !run->cluster->own;
}

static bool has_workers(const LoomRun *run)
{
    return run->workers.layout;
}

/* A worker is given what this works out. */
static bool prepare(LoomRun *run, bool dry, LoomError *error)
{
    const LoomRunSettings *settings = &run->settings;
    const Placement *apart = dry ? NULL : run->host.plan->placement;
    if (run->host.plan->unset)
        return loom_fail(error, "these parameters have no value: %s", run->host.plan->unset);
    ProcessConfig *config = &run->host.transport.config;
    *config = (ProcessConfig){.placement = dry ? LOOM_PLACE_THREADS : settings->placement,
                              .ranks = 1,
                              .patience = settings->patience,
                              .dry = dry,
                              .tracing = settings->trace && !dry};
    if (apart && apart->copies) {
        config->placement = LOOM_PLACE_THREADS;
        config->rank = apart->own;
        config->ranks = apart->process_count;
    } else if (apart) {
        config->placement = LOOM_PLACE_AS_DRAWN;
        config->process = apart->own;
    }
    int threads = settings->threads > 0 ? settings->threads : cores_available();
    return (run->host.cores = cores_new(MIN(threads, CORES_LIMIT), error));
}

/* For this process, and those that it will start. Each socket and connection is a descriptor. */
static bool check_resources(const LoomRun *run, bool apart, LoomError *error)
{
    const Layout *layout = &run->host.transport.layout;
    const Plan *plan = run->host.plan;
    int counts[PLAN_MAX_NODES + 1] = {3 * layout->process_count}, most = 0;
    for (int node = 0; node < plan->node_count; node++) {
        counts[layout->process[node]] += layout->process[node] ? 5 : 2;
        counts[0] += layout->process[node] != 0;
    }
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++) {
        int from = layout->process[edge->from], to = layout->process[edge->to];
        counts[from] += from == to ? 1 : 4;
        counts[to] += from == to ? 1 : 3;
    }
    for (int process = 0; process < layout->process_count; process++)
        most = !apart || process == run->host.transport.config.process ? MAX(most, counts[process])
                                                                       : most;
    int workers = apart ? 0 : layout->process_count - 1, contexts = 1 + (apart || workers);
    int threads = workers ? plan->node_count + (workers + 1) * 2 * CONTEXT_THREADS : 0;
    return resources_check(most + contexts * CONTEXT_DESCRIPTORS, threads, error);
}

static bool keeps_waiting(void *context, LoomError *error)
{
    LoomRun *run = context;
    const Cluster *cluster = run->cluster;
    if (run->abort.raised || (run->host.interrupt.raised && cluster->placement))
        return loom_fail(error, "process \"%s\" was interrupted while it waited for the others",
                         cluster->names[cluster->own]);
    if (has_workers(run))
        return workers_check(&run->workers, error);
    return !run->is_worker || !worker_is_orphaned() || loom_fail(error, "the run is over");
}

static bool meet(LoomRun *run, LoomError *error)
{
    LoomRunSettings *settings = &run->settings;
    ProcessConfig *config = &run->host.transport.config;
    bool apart = run->host.plan->placement && !config->dry;
    Layout *layout = &run->host.transport.layout;
    layout_init(layout, run->host.plan, config->placement);
    if (!run->is_worker && !check_resources(run, apart, error))
        return false;
    if (!apart && layout->process_count == 1)
        return true;
    if (!apart && !run->is_worker)
        run->workers = (Workers){.plan = run->host.plan, .layout = layout};
    run->cluster = cluster_new(&run->host, settings, run->abort.event, error);
    if (!run->cluster || (has_workers(run) && !private_folder_make(&config->folder, error)) ||
        !rendezvous_open(run->cluster, &config->folder, error))
        return false;
    run->cause_unheard = false;
    if ((has_workers(run) && !workers_start(&run->workers, settings->worker_command, *config,
                                            run->host.cores, error)) ||
        !rendezvous_hold(run->cluster, keeps_waiting, run, error))
        return false;
    /* The first process alone speaks for the run. */
    if (!is_first(run))
        *settings = (LoomRunSettings){.patience = settings->patience,
                                      .context = settings->context,
                                      .on_failure = settings->on_failure};
    return true;
}

static bool open_supervisor(LoomRun *run, LoomError *error)
{
    const LoomRunSettings *settings = &run->settings;
    if (run->host.transport.config.ranks > 1)
        run->supervisor.ranks = (Ranks){run->cluster, &run->host, &run->abort.raised};
    return (!settings->stats || (run->stats = output_file_open(settings->stats, error))) &&
           supervisor_open(&run->supervisor, &run->host, settings, error);
}

static bool launch(LoomRun *run, LoomError *error)
{
    Host *host = &run->host;
    ProcessConfig *config = &host->transport.config;
    Cluster *cluster = run->cluster;
    const Placement *apart = cluster ? cluster->placement : NULL;
    if (apart && !apart->copies) {
        config->tracing = cluster->tcp.directory.tracing;
        host->transport.tcp = &cluster->tcp;
    }
    host->training = (Training){.plan = host->plan, .rank = config->rank, .ranks = config->ranks};
    return training_open(&host->training, apart && apart->own ? cluster->transfer.copies : NULL,
                         error) &&
           transport_open(&host->transport, cores_descriptor(host->cores), error) &&
           (!cluster ||
            ((!is_first(run) || rendezvous_welcome(cluster, &host->training.stored, error)) &&
             cluster_watch(cluster, error))) &&
           (config->process || open_supervisor(run, error)) && actors_start(host, error);
}

/* ---- Running ---- */

/* The first process passes on what it is told, so a cause says where it arose. */
static bool fail_here(const LoomRun *run, LoomError *error)
{
    const Cluster *cluster = run->cluster;
    return cluster && !has_workers(run) &&
           loom_fail_in(error, "process \"%s\"", cluster->names[cluster->own]);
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
    return is_first(run) ? supervisor_is_over(&run->supervisor) : atomic_load(&run->cluster->ended);
}

/* On one host a run sleeps until there is something to do. */
static long sleep_milliseconds(const LoomRun *run)
{
    if (run->settings.on_progress)
        return PROGRESS_MILLISECONDS;
    return run->host.transport.tcp ? (long)ceil(1e3 * heartbeat_seconds(run->settings.patience))
                                   : -1;
}

static bool check_others(LoomRun *run, LoomError *error)
{
    Cluster *cluster = run->cluster;
    return !cluster || (cluster_check(cluster, error) &&
                        (tcp_check(&cluster->tcp, error) || fail_here(run, error)));
}

static bool supervise(LoomRun *run, LoomError *error)
{
    void *nodes = run->supervisor.socket;
    zmq_pollitem_t items[] = {{.fd = run->abort.event, .events = ZMQ_POLLIN},
                              {.socket = nodes, .events = ZMQ_POLLIN}};
    while (!is_over(run)) {
        if (zmq_poll(items, nodes ? 2 : 1, sleep_milliseconds(run)) < 0) {
            if (errno == EINTR)
                continue;
            return wire_fail(error, "wait for the nodes");
        }
        if (run->abort.raised)
            return loom_fail(error, "the run was aborted") || fail_here(run, error);
        if ((nodes && !supervisor_serve(&run->supervisor, error)) ||
            (!is_over(run) && !check_others(run, error)))
            return false;
        show_progress(run);
    }
    return is_first(run) || cluster_check(run->cluster, error);
}

/* ---- Ending ---- */

static bool conclude(LoomRun *run, double seconds, LoomError *error)
{
    Supervisor *supervisor = &run->supervisor;
    const History *history = &supervisor->trainer.history;
    bool whole = supervisor_check_whole(supervisor, &(LoomError){0});
    for (size_t i = 0; whole && run->settings.on_metric && i < history->count; i++)
        if (!is_cost_metric(history->curves[i].head.name))
            run->settings.on_metric(run->settings.context,
                                    history_label(history, &history->curves[i]).text,
                                    curve_last(&history->curves[i]).value);
    Stats stats = {
        run->host.plan, &run->host.transport.layout, seconds, supervisor->totals, history, !whole};
    return (!supervisor->trace.file || trace_commit(&supervisor->trace, error)) &&
           (!run->stats || stats_write(&stats, run->stats, error));
}

static void tell_of_failure(LoomRun *run, LoomError *error)
{
    const Cluster *cluster = run->cluster;
    if (cluster && atomic_load(&cluster->ended) && cluster->lost >= 0) {
        run->cause_unheard = cluster->silent;
        if (has_workers(run) && strcmp(error->text, cluster->cause.text) == 0)
            workers_explain(&run->workers, cluster->lost, cluster->silent, error);
    }
    if (run->settings.on_failure)
        run->settings.on_failure(run->settings.context, error->text);
}

static bool perform(LoomRun *run, bool dry, LoomError *error)
{
    locale_t callers = plain_locale_enter();
    bool done = (run->is_worker || prepare(run, dry, error)) && meet(run, error);
    double start = clock_seconds();
    done = done && (launch(run, error) || fail_here(run, error)) && supervise(run, error);
    if (done && !dry && is_first(run))
        done = (conclude(run, clock_seconds() - start, error) || fail_here(run, error)) &&
               supervisor_check_whole(&run->supervisor, error);
    if (!done)
        tell_of_failure(run, error);
    if (run->cluster)
        cluster_part(run->cluster, done ? NULL : error->text);
    private_folder_remove(&run->host.transport.config.folder);
    LoomError later;
    done = workers_close(&run->workers, done, done ? error : &later) && done;
    supervisor_close(&run->supervisor);
    actors_stop(&run->host);
    transport_close(&run->host.transport);
    stored_close(&run->host.training.stored);
    if (done && run->cluster)
        mpi_finish(&run->cluster->mpi);
    cluster_free(run->cluster);
    cores_free(run->host.cores);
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

/* ---- A worker ---- */

static void limit_leaving(void *context, const char *cause)
{
    (void)context, (void)cause;
    alarm(WORKER_ABANDONING_SECONDS);
}

bool loom_work(LoomError *error)
{
    locale_t callers = plain_locale_enter();
    ProcessConfig config = {0};
    Cores *cores = NULL;
    Plan *plan = worker_read_config(&config, &cores, error);
    uselocale(callers);
    LoomRunSettings settings = {.patience = config.patience, .on_failure = limit_leaving};
    LoomRun *run = plan ? loom_run_new(plan, &settings, error) : NULL;
    bool served = !run && !*error->text;
    if (run) {
        run->host.transport.config = config;
        run->host.cores = cores;
        run->is_worker = run->cause_unheard = true;
        /* A failure is the first process's to report, if it can hear of it. */
        served = perform(run, false, error) || !run->cause_unheard;
    } else {
        cores_free(cores);
    }
    loom_run_free(run);
    plan_free(plan);
    return served;
}
