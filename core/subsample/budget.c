#include "subsample/budget.h"

#include <evloom/live.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/interruption.h"
#include "runtime/live/latency.h"

bool budget_start(Budget *self, LoomNode *node, const LoomStream *input, int64_t latency_us,
                  LoomError *error)
{
    self->allowed = INFINITY;
    if (!latency_us)
        return true;
    if (!input->window_us)
        return loom_fail(error, "latency works on whole windows; put a window node first");
    if (loom_is_live(node))
        self->governor.budget = 1e-6 * (double)latency_us;
    else
        loom_warn(node, "the input is not live, so latency drops nothing; a file needs pace=1 for "
                        "that, and a pipe live=true");
    return true;
}

static bool catch_up(Budget *self, LoomNode *node, LoomError *error)
{
    Completions news;
    if (!latency_ask(node, &news, error))
        return false;
    self->governor.informed = clock_seconds();
    for (const Completion *step = news.steps; step < news.steps + news.count; step++)
        governor_complete(&self->governor, step->windows, step->time);
    return true;
}

bool budget_judge(Budget *self, LoomNode *node, const LoomHeader *window, double fraction,
                  LoomError *error)
{
    self->allowed = INFINITY;
    if (self->governor.budget == 0 || window->flags & LOOM_BLANK)
        return true;
    double closed = loom_time_of_stamp(node, window->stamp_us);
    /* To ask is to give up the core, which very short windows cannot afford each time. */
    bool recent = clock_seconds() - self->governor.informed < self->governor.budget / 64;
    if (!recent && !catch_up(self, node, error))
        return false;
    InFlight entry = {window->window, fraction * (double)window->count, closed, clock_seconds(), 0};
    self->allowed = governor_admit(&self->governor, entry);
    self->windows++;
    if (self->allowed == GOVERNOR_DROPS) {
        self->windows_dropped++;
        self->events_dropped += window->count;
        loom_dropped(node, 1);
    }
    return true;
}

static void report(const Budget *self, LoomNode *node)
{
    const Governor *governor = &self->governor;
    double high = governor_latency(governor, 0.99);
    loom_metric(node, "latency_p50_ms", 1e3 * governor_latency(governor, 0.5));
    loom_metric(node, "latency_p99_ms", 1e3 * high);
    loom_metric(node, "latency_max_ms", 1e3 * governor->worst_latency);
    loom_metric(node, "windows_thinned", (double)self->windows_thinned);
    loom_metric(node, "events_thinned", (double)self->events_thinned);
    loom_metric(node, "windows_dropped", (double)self->windows_dropped);
    loom_metric(node, "events_dropped", (double)self->events_dropped);
    if (self->windows_thinned || self->windows_dropped)
        loom_warn(node,
                  "overloaded: of %" PRId64 " windows, %" PRId64 " were subsampled and %" PRId64
                  " dropped",
                  self->windows, self->windows_thinned, self->windows_dropped);
    if (high > governor->budget)
        loom_warn(node, "one window in a hundred took %.3g ms or more, which is over the budget",
                  1e3 * high);
}

bool budget_finish(Budget *self, LoomNode *node, LoomError *error)
{
    Governor *governor = &self->governor;
    if (governor->budget == 0)
        return true;
    double until = clock_seconds() + 2 * governor->budget;
    while (governor->completed < governor->sent_count && clock_seconds() < until) {
        interruption_await(-1, clock_seconds() + 0.005);
        if (!catch_up(self, node, error))
            return false;
    }
    governor_complete(governor, INT64_MAX, clock_seconds());
    report(self, node);
    return true;
}
