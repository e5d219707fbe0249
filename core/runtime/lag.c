#include "runtime/lag.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/actor.h"

struct Watch {
    bool ends[PLAN_MAX_NODES];
    int64_t windows;
    LagNews news;
};

/* Past an end, windows lose their indexes, or may be dropped without holding anything up. */
static bool is_end(const Plan *plan, int node)
{
    if (plan->nodes[node].type->traits & LOOM_UNCUTS)
        return true;
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
        if (edge->from == node && !edge->drops)
            return false;
    return true;
}

/* ---- A node's side ---- */

/* The clocks of two hosts part by a millisecond in so long, at the worst. */
static const double lead_lasts_seconds = 10;

static double lead_of(LoomNode *node)
{
    ClockLead *lead = &node->clock_lead;
    double asked = clock_seconds();
    if (host_shares_memory(node->host) ||
        (lead->measured > 0 && asked < lead->measured + lead_lasts_seconds))
        return lead->seconds;
    Envelope answer;
    LoomError stopping;
    if (wire_send(&node->reporter.wire, (Envelope){.type = WIRE_ASK_TIME}, NULL, 0, &stopping) &&
        reporter_await(&node->reporter, WIRE_TIME, &answer, &stopping)) {
        /* The answer bounds the lead, and a slow one must not undo what a quick one has shown. */
        double most = answer.time - asked, least = answer.time - clock_seconds();
        lead->seconds = fmax(least, fmin(lead->measured > 0 ? lead->seconds : most, most));
        lead->measured = asked;
    }
    return lead->seconds;
}

static uint32_t low_bits(double seconds)
{
    return (uint32_t)llrint(seconds * 1e6);
}

int32_t lag_stamp(LoomNode *node, double time)
{
    return (int32_t)low_bits(time + lead_of(node));
}

double lag_time_of(LoomNode *node, int32_t stamp_us)
{
    double lead = lead_of(node), now = clock_seconds();
    return now - 1e-6 * fmax((int32_t)(low_bits(now + lead) - (uint32_t)stamp_us), 0);
}

bool lag_ask(LoomNode *node, LagNews *news, LoomError *error)
{
    Wire *wire = &node->reporter.wire;
    Envelope answer;
    size_t bytes = 0;
    void *steps = wire_send(wire, (Envelope){.type = WIRE_ASK_LAG}, NULL, 0, error) &&
                          reporter_await(&node->reporter, WIRE_LAG, &answer, error)
                      ? wire_take_attachment(wire, &answer, &bytes, error)
                      : NULL;
    if (!steps)
        return false;
    news->count = MIN(bytes / sizeof(LagStep), LAG_MAX_STEPS);
    memcpy(news->steps, steps, news->count * sizeof(LagStep));
    free(steps);
    for (size_t i = 0; i < news->count; i++)
        news->steps[i].time -= lead_of(node);
    return true;
}

bool lag_tell(LoomNode *node, const LoomHeader *header, LoomError *error)
{
    if (!loom_is_live(node) || !node->join.edges->stream.window_us ||
        !is_end(node->host->plan, node->index))
        return true;
    Envelope envelope = {.type = WIRE_FINISHED, .windows = header->window + header->windows};
    return wire_send(&node->reporter.wire, envelope, NULL, 0, error);
}

/* ---- The supervisor's side ---- */

void lag_book_note(LagBook *book, const Plan *plan, int node, int64_t windows)
{
    book->finished[node] = windows;
    for (int asker = 0; asker <= node; asker++) {
        Watch *watch = book->watches[asker];
        if (!watch || !watch->ends[node])
            continue;
        int64_t least = windows;
        for (int end = asker; end < plan->node_count; end++)
            least = watch->ends[end] ? MIN(least, book->finished[end]) : least;
        if (least <= watch->windows)
            continue;
        watch->windows = least;
        watch->news.count = MIN(watch->news.count + 1, LAG_MAX_STEPS);
        watch->news.steps[watch->news.count - 1] = (LagStep){least, clock_seconds()};
    }
}

static void find_ends(const Plan *plan, int asker, bool *ends)
{
    bool behind[PLAN_MAX_NODES] = {0};
    behind[asker] = true;
    for (int node = asker; node < plan->node_count; node++) {
        ends[node] = behind[node] && is_end(plan, node);
        for (int i = 0; behind[node] && !ends[node] && i < plan->edge_count; i++)
            behind[plan->edges[i].to] |= plan->edges[i].from == node && !plan->edges[i].drops;
    }
}

bool lag_book_answer(LagBook *book, const Plan *plan, int node, LagNews *news, LoomError *error)
{
    Watch *watch = book->watches[node];
    if (!watch) {
        watch = book->watches[node] = memory_new(sizeof *watch, error);
        if (!watch)
            return false;
        *watch = (Watch){0};
        find_ends(plan, node, watch->ends);
    }
    *news = watch->news;
    watch->news.count = 0;
    return true;
}

void lag_book_free(LagBook *book)
{
    for (int node = 0; node < PLAN_MAX_NODES; node++)
        free(book->watches[node]);
}
