#include "runtime/rounds.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "runtime/actor.h"
#include "runtime/saving.h"

Round round_first(const Host *host)
{
    return (Round){host->stored.checkpoint ? ROUND_SAVE : ROUND_STEP, host->stored.first_step};
}

Round round_after(const Host *host, Round round)
{
    const TrainSettings *train = &host->train;
    int64_t step = round.step + (round.kind == ROUND_STEP);
    bool last = step == train->steps;
    bool ending = last || atomic_load(&host->interrupted);
    if (round.kind == ROUND_SAVE)
        return (Round){ending ? ROUND_REST : ROUND_STEP, step};
    if (round.kind == ROUND_VALIDATION)
        return (Round){ROUND_SAVE, step};
    if (train->validate_every && (last || step % train->validate_every == 0))
        return (Round){ROUND_VALIDATION, step};
    return (Round){ending || step % train->checkpoint_every == 0 ? ROUND_SAVE : ROUND_STEP, step};
}

/* A node that fails here sends no report, so that no other updates either. */
static bool find_gradients(LoomNode *node, LoomError *error)
{
    Report *report = &node->reporter.report;
    if (!isfinite(report->loss))
        return loom_fail(error, "the loss is not finite");
    return tape_rewind(node, error) &&
           parameters_squared_norm(&node->parameters, &report->squared_norm, error);
}

static bool close_step(LoomNode *node, Round round, LoomError *error)
{
    node->round.training = true;
    if (!find_gradients(node, error))
        return loom_fail_in(error, "step %" PRId64, round.step + 1);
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

/* Copies the first pattern, and moves the list past it. False once none is left. */
static bool next_pattern(const char **list, char pattern[WIRE_NAME_BYTES])
{
    if (!*list)
        return false;
    *list += strspn(*list, ", ");
    int length = (int)strcspn(*list, ", ");
    snprintf(pattern, WIRE_NAME_BYTES, "%.*s", length, *list);
    *list += length;
    return length;
}

bool is_frozen(const char *patterns, const char *name)
{
    for (char pattern[WIRE_NAME_BYTES]; next_pattern(&patterns, pattern);)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

bool frozen_check(const char *patterns, const Plan *plan, LoomError *error)
{
    for (char pattern[WIRE_NAME_BYTES]; next_pattern(&patterns, pattern);) {
        int node = 0;
        while (node < plan->node_count && !is_frozen(pattern, plan->nodes[node].name))
            node++;
        if (node == plan->node_count)
            return loom_fail(error, "frozen: no node is called \"%s\"", pattern);
    }
    return true;
}
