/* The governor against simulated stages, whose true costs and latencies are known. */
#include <math.h>
#include <stdlib.h>

#include "subsample/governor.h"
#include "support/suite.h"

enum {
    WINDOWS = 3000,
    EVENTS = 10000,
};

static const double period = 0.05;

/* Costs are in periods, for a window of EVENTS. */
typedef struct {
    double budget, least_fraction;
    double fixed, of_events;
    double noise;   /* the share by which a cost may stray either way */
    int stages;     /* which work side by side, each at that cost */
    double burst;   /* the factor on the events, for ten windows in a hundred */
    int calm_after; /* the window from which there are a tenth of the events */
} Scene;

typedef struct {
    double windows, events; /* the shares that passed, the second of the windows that did */
    double late;            /* the share of those that missed the budget */
    double p99, reported_p99;
    int last_touched;
} Outcome;

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double events_of(Scene scene, int window)
{
    double events = EVENTS * (0.95 + 0.1 * loom_uniform(1, (uint64_t)window));
    if (scene.calm_after && window >= scene.calm_after)
        return events / 10;
    return scene.burst > 0 && window % 100 >= 90 ? events * scene.burst : events;
}

static double pass_stages(Scene scene, double *free_at, double time, double events, int window)
{
    for (int stage = 0; stage < scene.stages; stage++) {
        double luck = 2 * loom_uniform(2 + (uint64_t)stage, (uint64_t)window) - 1;
        double cost = period * (scene.fixed + scene.of_events * events / EVENTS);
        time = free_at[stage] = fmax(time, free_at[stage]) + cost * (1 + scene.noise * luck);
    }
    return time;
}

static Outcome simulate(Scene scene)
{
    Governor governor = {.budget = scene.budget, .least_fraction = scene.least_fraction};
    double finishes[WINDOWS], latencies[WINDOWS], free_at[8] = {0}, offered = 0, kept = 0;
    int windows[WINDOWS], passed = 0, completed = 0, late = 0, last_touched = -1;
    for (int window = 0; window < WINDOWS; window++) {
        double now = 100 + window * period, events = events_of(scene, window);
        for (; completed < passed && finishes[completed] <= now; completed++)
            governor_complete(&governor, windows[completed] + 1, finishes[completed]);
        governor.informed = now;
        double allowed = governor_admit(&governor, (InFlight){window, events, now, now, 0});
        last_touched = allowed < events ? window : last_touched;
        if (allowed == GOVERNOR_DROPS)
            continue;
        offered += events;
        kept += events = fmin(events, allowed);
        windows[passed] = window;
        finishes[passed] = pass_stages(scene, free_at, now, events, window);
        latencies[passed] = finishes[passed] - now;
        late += latencies[passed++] > scene.budget;
    }
    for (; completed < passed; completed++)
        governor_complete(&governor, windows[completed] + 1, finishes[completed]);
    qsort(latencies, (size_t)passed, sizeof *latencies, by_value);
    return (Outcome){(double)passed / WINDOWS,
                     kept / offered,
                     (double)late / passed,
                     latencies[(int)ceil(0.99 * passed) - 1],
                     governor_latency(&governor, 0.99),
                     last_touched};
}

TEST(stages_that_keep_up_lose_nothing)
{
    Outcome outcome = simulate((Scene){0.2, 0.1, 0.4, 0.4, .noise = 0.2, .stages = 1});
    CU_ASSERT_EQUAL(outcome.last_touched, -1);
    CU_ASSERT_DOUBLE_EQUAL(outcome.reported_p99, outcome.p99, 0.02 * outcome.p99);
}

TEST(a_load_that_follows_the_events_is_thinned_and_not_dropped)
{
    Outcome outcome = simulate((Scene){0.4, 0.1, 0.15, 2.85, .noise = 0.2, .stages = 1});
    CU_ASSERT(outcome.windows > 0.99);
    CU_ASSERT(outcome.events > 0.28); /* 0.298 just fits */
    CU_ASSERT(outcome.late < 0.01);
}

TEST(it_finds_that_thinning_helps_even_if_windows_cannot_queue)
{
    Outcome outcome = simulate((Scene){0.16, 0.1, 0.1, 1.9, .noise = 0.3, .stages = 1});
    CU_ASSERT(outcome.windows > 0.95 && outcome.late < 0.01);
}

TEST(a_fixed_load_is_dropped_and_not_thinned)
{
    for (int tenths = 0; tenths <= 4; tenths += 2) {
        Outcome outcome = simulate((Scene){0.5, 0.1, 2.8, 0.2, 0.1 * tenths, .stages = 1});
        CU_ASSERT(outcome.windows > 0.31);
        CU_ASSERT(outcome.events > 0.96);
        CU_ASSERT(outcome.late < 0.01);
    }
}

TEST(a_mixed_load_is_thinned_while_that_pays_and_then_dropped)
{
    Outcome outcome = simulate((Scene){0.5, 0.1, 1, 2, .noise = 0.1, .stages = 1});
    CU_ASSERT(outcome.windows > 0.55 && outcome.windows < 0.75);
    CU_ASSERT(outcome.events > 0.2 && outcome.events < 0.4);
    CU_ASSERT(outcome.late < 0.01);
}

TEST(with_a_least_share_of_one_it_only_drops)
{
    Outcome outcome = simulate((Scene){0.5, 1, 0.15, 2.85, .noise = 0.2, .stages = 1});
    CU_ASSERT_EQUAL(outcome.events, 1);
    CU_ASSERT(outcome.windows > 0.31 && outcome.late < 0.01);
}

TEST(bursts_are_thinned_within_the_budget)
{
    Outcome outcome = simulate((Scene){0.2, 0.1, 0.1, 0.5, 0.1, .stages = 1, .burst = 8});
    CU_ASSERT(outcome.windows > 0.99 && outcome.late < 0.01);
    CU_ASSERT(outcome.events > 0.6);
}

TEST(a_pipeline_is_kept_full)
{
    Outcome outcome = simulate((Scene){0.6, 0.1, 0.8, 0, .noise = 0.1, .stages = 6});
    CU_ASSERT(outcome.windows > 0.99 && outcome.events > 0.99 && outcome.late < 0.01);
}

TEST(it_relaxes_once_the_overload_has_passed)
{
    Outcome outcome = simulate((Scene){0.4, 0.1, 0.15, 2.85, 0.2, .stages = 1, .calm_after = 1000});
    CU_ASSERT(outcome.last_touched >= 990 && outcome.last_touched < 1005);
}

TEST(a_budget_that_no_window_can_keep_still_lets_windows_through)
{
    Outcome outcome = simulate((Scene){0.05, 0.1, 2.5, 0, .stages = 1});
    CU_ASSERT(outcome.windows > 0.32);
    CU_ASSERT_DOUBLE_EQUAL(outcome.p99, 2.5 * period, 1e-6);
}
