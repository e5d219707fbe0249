#include "runtime/cluster/ranks.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "runtime/actor/actor.h"
#include "runtime/train/averaging.h"

static bool goes_on(const void *context, LoomError *error)
{
    const Ranks *ranks = context;
    return cluster_check(ranks->cluster, error) &&
           (!atomic_load(ranks->aborted) || loom_fail(error, "the run was aborted"));
}

static bool sum(const Ranks *ranks, double *values, size_t count, LoomError *error)
{
    return mpi_sum(&ranks->cluster->mpi, values, count, goes_on, ranks, error);
}

/* Sources run ahead by differing amounts, so all end at a step that none has yet passed. */
static bool agree_on_ending(const Ranks *ranks, LoomError *error)
{
    const ProcessConfig *config = &ranks->host->transport.config;
    Ending *ending = &ranks->host->training.ending;
    double passed[PLACEMENT_MAX_PROCESSES] = {0};
    pthread_mutex_lock(&ending->lock);
    passed[config->rank] = (double)ending->passed;
    bool agreed = sum(ranks, passed, (size_t)config->ranks, error);
    for (int rank = 0; rank < config->ranks; rank++)
        ending->step = MAX(ending->step, (int64_t)passed[rank] + 1);
    pthread_mutex_unlock(&ending->lock);
    return agreed;
}

static bool average_node(const Ranks *ranks, int node, Report *report, LoomError *error)
{
    Host *host = ranks->host;
    Parameters *parameters = actor_parameters(host->actors[node]);
    if (!parameters->trained)
        return true;
    if (!sum(ranks, parameters->sums, parameters->sum_count, error))
        return false;
    averaging_finish(parameters);
    return parameters_squared_norm(parameters, &report->squared_norm, error) ||
           loom_fail_in(error, "%s: step %" PRId64, host->plan->nodes[node].name,
                        report->round.step + 1);
}

bool ranks_close_step(const Ranks *ranks, RoundReports *reports, LoomError *error)
{
    Host *host = ranks->host;
    int nodes = reports->reported;
    double shared[PLAN_MAX_NODES + 1]; /* each node's loss, then whether to end */
    for (int node = 0; node < nodes; node++)
        shared[node] = reports->nodes[node].report.loss;
    shared[nodes] = host->interrupt.raised;
    bool closed = sum(ranks, shared, (size_t)nodes + 1, error);
    for (int node = 0; closed && node < nodes; node++) {
        reports->nodes[node].report.loss = shared[node];
        closed = average_node(ranks, node, &reports->nodes[node].report, error);
    }
    return closed &&
           (shared[nodes] == 0 || host->training.ending.step || agree_on_ending(ranks, error));
}
