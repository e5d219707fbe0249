#include "runtime/observe/deadlock.h"

#include <stdio.h>
#include <string.h>

/* Edge e has the ends 2e, its lower, and 2e + 1. */
#define CONTROL_END UINT64_MAX

static void report_wait(void *owner, const Wire *awaited)
{
    Reporter *reporter = owner;
    const Ports *ports = reporter->ports;
    Envelope envelope = {.type = WIRE_WAITING, .awaited = {CONTROL_END, awaited->received}};
    Count sent[PLAN_MAX_EDGES];
    for (int i = 0; i < ports->count; i++) {
        const Edge *edge = &ports->edges[i];
        sent[i] = (Count){2 * (uint64_t)edge->index + edge->upper, edge->wire.sent};
        if (&edge->wire == awaited)
            envelope.awaited.end = sent[i].end;
    }
    reporter_send(reporter, envelope, sent, (size_t)ports->count * sizeof *sent, &(LoomError){0});
}

bool deadlock_watch(Reporter *reporter, Ports *ports, LoomError *error)
{
    reporter->ports = ports;
    bool watched = wire_watch(&reporter->wire, report_wait, reporter, error);
    for (int i = 0; watched && i < ports->count; i++)
        watched = wire_watch(&ports->edges[i].wire, report_wait, reporter, error);
    return watched;
}

static int node_across(const Plan *plan, uint64_t end)
{
    return end % 2 ? plan->edges[end / 2].to : plan->edges[end / 2].from;
}

static bool is_stuck(const Waits *waits, const Plan *plan, int node)
{
    Count awaited = waits->awaited[node];
    if (waits->states[node] != WAIT_REPORTED)
        return false;
    if (awaited.end == CONTROL_END)
        return waits->answers[node] == awaited.packets;
    return waits->states[node_across(plan, awaited.end)] == WAIT_REPORTED &&
           waits->sent[awaited.end ^ 1] == awaited.packets;
}

/* Follows the waits from one node until they come round. */
static bool explain(const Waits *waits, const Plan *plan, int node, LoomError *error)
{
    char chain[sizeof error->text] = "";
    bool seen[PLAN_MAX_NODES] = {0};
    while (!seen[node] && waits->awaited[node].end != CONTROL_END) {
        seen[node] = true;
        size_t used = strlen(chain);
        snprintf(chain + used, sizeof chain - used, "%s waits for ", plan->nodes[node].name);
        node = node_across(plan, waits->awaited[node].end);
    }
    return loom_fail(error,
                     "the graph is stuck: %.700s%s; on the way to a join, a node must send a "
                     "message or a blank for each window, and not hold them back",
                     chain, plan->nodes[node].name);
}

static bool check(const Waits *waits, const Plan *plan, LoomError *error)
{
    int first = -1;
    for (int node = 0; node < plan->node_count; node++) {
        if (waits->states[node] == WAIT_NEVER)
            continue;
        if (!is_stuck(waits, plan, node))
            return true;
        if (first < 0 && waits->awaited[node].end != CONTROL_END)
            first = node;
    }
    return first < 0 || explain(waits, plan, first, error);
}

bool deadlock_check(Waits *waits, const Plan *plan, int node, Count awaited, const Count *sent,
                    size_t sent_count, LoomError *error)
{
    uint64_t ends = 2 * (uint64_t)plan->edge_count;
    for (size_t i = 0; i < sent_count; i++)
        if (sent[i].end < ends)
            waits->sent[sent[i].end] = sent[i].packets;
    waits->awaited[node] = (Count){awaited.end < ends ? awaited.end : CONTROL_END, awaited.packets};
    waits->states[node] = WAIT_REPORTED;
    return check(waits, plan, error);
}

bool deadlock_check_without(Waits *waits, const Plan *plan, int node, LoomError *error)
{
    waits->states[node] = WAIT_NEVER;
    return check(waits, plan, error);
}
