#include "runtime/live/latency.h"

#include <evloom/live.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/actor/actor.h"

struct Watch {
    bool ends[PLAN_MAX_NODES];
    int64_t windows;
    Completions news;
};

/* ---- A node's side ---- */

static uint32_t low_bits(double seconds)
{
    return (uint32_t)llrint(seconds * 1e6);
}

int32_t loom_stamp(LoomNode *node, double time)
{
    return (int32_t)low_bits(time + reporter_clock_lead(actor_reporter(node)));
}

double loom_time_of_stamp(LoomNode *node, int32_t stamp_us)
{
    double lead = reporter_clock_lead(actor_reporter(node)), now = clock_seconds();
    return now - 1e-6 * fmax((int32_t)(low_bits(now + lead) - (uint32_t)stamp_us), 0);
}

bool latency_ask(LoomNode *node, Completions *news, LoomError *error)
{
    Reporter *reporter = actor_reporter(node);
    Envelope answer = {.type = WIRE_ASK_COMPLETIONS};
    size_t bytes = 0;
    void *steps = reporter_ask(reporter, &answer, WIRE_COMPLETIONS, error)
                      ? wire_take_attachment(&reporter->wire, &answer, &bytes, error)
                      : NULL;
    if (!steps)
        return false;
    news->count = MIN(bytes / sizeof(Completion), MAX_COMPLETIONS);
    memcpy(news->steps, steps, news->count * sizeof(Completion));
    free(steps);
    for (size_t i = 0; i < news->count; i++)
        news->steps[i].time -= reporter_clock_lead(reporter);
    return true;
}

/* ---- The supervisor's side ---- */

void latency_note(LatencyTracker *tracker, int node, int64_t windows)
{
    tracker->finished[node] = windows;
    for (int asker = 0; asker <= node; asker++) {
        Watch *watch = tracker->watches[asker];
        if (!watch || !watch->ends[node])
            continue;
        int64_t least = windows;
        for (int end = asker; end < tracker->plan->node_count; end++)
            least = watch->ends[end] ? MIN(least, tracker->finished[end]) : least;
        if (least <= watch->windows)
            continue;
        watch->windows = least;
        watch->news.count = MIN(watch->news.count + 1, MAX_COMPLETIONS);
        watch->news.steps[watch->news.count - 1] = (Completion){least, clock_seconds()};
    }
}

static void find_ends(const LatencyTracker *tracker, int asker, bool *ends)
{
    const Plan *plan = tracker->plan;
    bool behind[PLAN_MAX_NODES] = {0};
    behind[asker] = true;
    for (int node = asker; node < plan->node_count; node++) {
        ends[node] = behind[node] && tracker->layout->is_end[node];
        for (int i = 0; behind[node] && !ends[node] && i < plan->edge_count; i++)
            behind[plan->edges[i].to] |= plan->edges[i].from == node && !plan->edges[i].drops;
    }
}

bool latency_answer(LatencyTracker *tracker, int node, Completions *news, LoomError *error)
{
    Watch *watch = tracker->watches[node];
    if (!watch) {
        watch = tracker->watches[node] = memory_new(sizeof *watch, error);
        if (!watch)
            return false;
        *watch = (Watch){0};
        find_ends(tracker, node, watch->ends);
    }
    for (int end = node; end < tracker->plan->node_count; end++)
        if (watch->ends[end] && tracker->plan->nodes[end].type->traits & LOOM_PULLS)
            return loom_fail(error,
                             "%s: give latency to a subsampler behind %s, which joins by time",
                             tracker->plan->nodes[node].name, tracker->plan->nodes[end].name);
    *news = watch->news;
    watch->news.count = 0;
    return true;
}

void latency_free(LatencyTracker *tracker)
{
    for (int node = 0; node < PLAN_MAX_NODES; node++)
        free(tracker->watches[node]);
}
