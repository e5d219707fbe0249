#include "runtime/rounds.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/actor.h"
#include "runtime/averaging.h"
#include "runtime/saving.h"

Round round_first(const Host *host)
{
    return (Round){host->stored.checkpoint ? ROUND_SAVE : ROUND_STEP,
                   .step = host->stored.first_step};
}

static bool is_cut_short(Host *host, int64_t step)
{
    if (host->briefing.ranks == 1)
        return atomic_load(&host->interrupted);
    Ending *ending = &host->ending;
    pthread_mutex_lock(&ending->lock);
    ending->passed = step;
    bool reached = ending->step && step >= ending->step;
    pthread_mutex_unlock(&ending->lock);
    return reached;
}

Round round_after(Host *host, Round round)
{
    const TrainSettings *train = &host->train;
    if (round.kind == ROUND_STEP && round.batch + 1 < train->accumulate)
        return (Round){ROUND_STEP, round.step, round.batch + 1};
    int64_t step = round.step + (round.kind == ROUND_STEP);
    bool last = step == train->steps;
    bool ending = last || is_cut_short(host, step);
    if (round.kind == ROUND_SAVE)
        return (Round){ending ? ROUND_REST : ROUND_STEP, .step = step};
    if (round.kind == ROUND_VALIDATION)
        return (Round){ROUND_SAVE, .step = step};
    if (train->validate_every && (last || step % train->validate_every == 0))
        return (Round){ROUND_VALIDATION, .step = step};
    return (Round){ending || step % train->checkpoint_every == 0 ? ROUND_SAVE : ROUND_STEP,
                   .step = step};
}

/*
 * The first rank takes a step's last batches. The metrics that nodes set, of which the last value
 * counts, are so those of one process that takes them all.
 */
LoomRound loom_round(const LoomNode *node)
{
    const Host *host = node->host;
    LoomRound round = node->round;
    if (round.training && layout_is_source(&host->layout, node->index)) {
        int64_t before = (host->briefing.ranks - 1 - host->briefing.rank) * host->train.accumulate;
        round.step = round.step * host_batches(host) + before + node->batch;
        round.steps *= host_batches(host);
    }
    return round;
}

/* A node that fails here sends no report, so that no other updates either. */
static bool find_gradients(LoomNode *node, LoomError *error)
{
    const Host *host = node->host;
    Parameters *parameters = &node->parameters;
    Report *report = &node->reporter.report;
    if (!isfinite(report->loss))
        return loom_fail(error, "the loss is not finite");
    if (!tape_rewind(node, error))
        return false;
    if (parameters->sums)
        averaging_add(parameters);
    node->batch = (node->batch + 1) % host->train.accumulate;
    if (node->batch)
        return true;
    report->loss /= (double)host_batches(host);
    if (host->briefing.ranks > 1)
        return true; /* the supervisor does the rest, with the other ranks' sums */
    if (parameters->sums)
        averaging_finish(parameters, host_batches(host));
    return parameters_squared_norm(parameters, &report->squared_norm, error);
}

static bool close_step(LoomNode *node, Round round, LoomError *error)
{
    node->round.training = true;
    if (!find_gradients(node, error))
        return loom_fail_in(error, "step %" PRId64, round.step + 1);
    if (node->batch)
        return true;
    node->round.step = round.step + 1;
    if (!reporter_report(&node->reporter, round, error))
        return false;
    if (!node->parameters.trained)
        return true;
    Envelope envelope;
    if (!reporter_await(&node->reporter, WIRE_UPDATE, &envelope, error))
        return false;
    Span span = reporter_begin(SPAN_UPDATE, 0);
    parameters_update(node, &envelope.update);
    reporter_end(&node->reporter, span);
    return true;
}

bool round_close(LoomNode *node, Round round, LoomError *error)
{
    for (int i = 0; i < node->out_edge_count; i++)
        if (!edge_send_round(&node->out_edges[i], round, error))
            return false;
    if (round.kind == ROUND_STEP)
        return close_step(node, round, error);
    return (round.kind != ROUND_SAVE || actor_save(node, error)) &&
           reporter_report(&node->reporter, round, error);
}
