#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/numbers.h"
#include "command.h"
#include "sweep/inputs.h"
#include "sweep/metrics.h"
#include "sweep/prepare.h"
#include "sweep/report.h"
#include "sweep/results.h"
#include "sweep/schedule.h"
#include "sweep/verdict.h"
#include "sweep/warnings.h"

typedef struct {
    const Sweep *sweep;
    double started;
} Watch;

/* Arrays of jobs count from 0 or from 1, so N stands for 0. */
static bool parse_shard(const char *text, Shard *shard, LoomError *error)
{
    *shard = (Shard){0, 1};
    if (!text)
        return true;
    char *slash, *end = NULL;
    long index = strtol(text, &slash, 10);
    long count = slash > text && *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    if (count < 1 || count > SWEEP_MAX_RUNS || *end || index < 0 || index > count)
        return loom_fail(error,
                         "--shard: expected I/N, such as 2/8, with I from 1 to N or from 0 to N-1 "
                         "and N up to %d; not \"%.100s\"",
                         SWEEP_MAX_RUNS, text);
    *shard = (Shard){(size_t)(index % count), (size_t)count};
    return true;
}

static void on_progress(void *context, const Tally *tally, const Run *run, const char *failure)
{
    const Watch *watch = context;
    const Sweep *sweep = watch->sweep;
    if (!run) {
        fprintf(stderr, "%zu run%s: %zu kept from before, %zu to make\n", tally->runs,
                tally->runs == 1 ? "" : "s", tally->reused, tally->runs - tally->reused);
        return;
    }
    size_t ended = tally->finished + tally->failed, left = tally->runs - tally->reused - ended;
    fprintf(stderr, "[%zu/%zu] %s: ", tally->runs - left, tally->runs, run_name(sweep, run).text);
    const char *metric = sweep->report.metric_count ? sweep->report.metrics[0] : "seconds";
    double value = run_metric(sweep, run, metric);
    if (failure)
        fprintf(stderr, "failed: %s", failure);
    else if (isnan(value))
        fputs("finished", stderr);
    else
        fprintf(stderr, "%s %.4g", metric, value);
    double minutes = (clock_seconds() - watch->started) / 60 / (double)ended * (double)left;
    if (!failure && minutes >= 1)
        fprintf(stderr, " (about %.0f min left)", minutes);
    fputc('\n', stderr);
}

static Exit list(Sweep *sweep, Shard shard)
{
    for (size_t turn = shard.index; turn < sweep->runs.count; turn += shard.count) {
        Run *run = sweep_run_in_turn(sweep, turn);
        result_read(sweep, run);
        printf("%s\t%s\t%s\t", result_status(sweep, run), run_path(sweep, run, NULL).text,
               run_name(sweep, run).text);
        for (size_t i = 0; i < run->varied.count; i++)
            printf("%s%s=%s", i ? " " : "", run->varied.items[i].name, run->varied.items[i].text);
        putchar('\n');
    }
    return EXIT_DONE;
}

/* Whoever gives a plugin, and forgets to name its type, would wait for a study without it. */
static void warn_of_idle_plugins(const Sweep *sweep, TextList plugins)
{
    for (size_t i = 0; i < plugins.count; i++) {
        bool used = false;
        for (size_t run = 0; !used && run < sweep->runs.count; run++)
            used = run_uses_plugin(sweep, &sweep->runs.items[run], plugins.items[i]);
        if (!used)
            fprintf(stderr,
                    "evloom: warning: no run uses a node type of %s; `evloom sweep %s --help` "
                    "lists the parameters that may name one\n",
                    plugins.items[i], sweep->name);
    }
}

static void print_warnings(const Sweep *sweep)
{
    Warnings warnings = warnings_gather(sweep);
    for (size_t i = 0; i < warnings.count; i++)
        fprintf(stderr, "evloom: warning: %s: %s\n", warning_source(sweep, &warnings.items[i]).text,
                warnings.items[i].text);
}

static void print_area(Spread area)
{
    char text[64] = "-";
    if (area.count)
        snprintf(text, sizeof text, area.count > 1 ? "%.3f +- %.3f" : "%.3f", area.mean,
                 area.deviation);
    fprintf(stderr, "%-17s", text);
}

static bool print_ranking(Sweep *sweep, LoomError *error)
{
    Ranking ranking;
    if (!rank_curves(sweep, sweep->report.metrics[0], &ranking, error))
        return false;
    if (!ranking.count)
        return true;
    fprintf(stderr, "\nnAUC of %s", sweep->report.metrics[0]);
    if (ranking.shared.high > ranking.shared.low && isfinite(ranking.shared.high))
        fprintf(stderr, "; all curves cover %s from %.4g to %.4g", sweep->report.axis,
                ranking.shared.low, ranking.shared.high);
    fprintf(stderr, "\n%-17s%-17smethod\n", "shared range", "own range");
    for (const RankedCurve *next = ranking.items; next < ranking.items + ranking.count; next++) {
        print_area(next->shared);
        print_area(next->own);
        fputs(next->variant->name, stderr);
        if (next->own.count < sweep->seeds)
            fprintf(stderr, " (%zu of %zu seeds)", next->own.count, sweep->seeds);
        if (next->levels < next->variant->levels)
            fprintf(stderr, " (%zu of %zu levels)", next->levels, next->variant->levels);
        fputc('\n', stderr);
    }
    fputc('\n', stderr);
    return true;
}

static Exit execute(Sweep *sweep, const Call *call, Shard shard)
{
    LoomError error;
    Watch watch = {sweep, clock_seconds()};
    int threads = call->threads ? (int)call->threads : MIN(cores_available(), CORES_LIMIT);
    int jobs = call->jobs ? MIN((int)call->jobs, threads) : threads;
    SweepSchedule schedule = {shard, threads, jobs, &watch, on_progress};
    Tally tally;
    const char *earlier;
    if (!sweep_execute(sweep, &schedule, &tally, &error) || !sweep_report(sweep, &earlier, &error))
        return fail_with(EXIT_FAILED, &error);
    if (earlier)
        fprintf(stderr, "the report of another build of evloom is kept in %s\n", earlier);
    print_warnings(sweep);
    Verdicts verdicts;
    if (!print_ranking(sweep, &error) || !verdicts_reach(sweep, &verdicts, &error))
        return fail_with(EXIT_FAILED, &error);
    printf("%s/" SWEEP_PAGE "\n%s/" SWEEP_TABLE "\n", sweep->folder, sweep->folder);
    for (size_t i = 0; i < verdicts.count; i++)
        printf("%s %s\n", verdicts.items[i].with_numbers, verdicts.items[i].method);
    fflush(stdout);
    size_t lacking = tally.runs - tally.reused - tally.finished;
    if (lacking > tally.failed)
        loom_fail(&error, "stopped with %zu runs still to make; the same command resumes", lacking);
    else if (lacking)
        loom_fail(&error, "%zu of %zu runs failed; the same command tries them again", lacking,
                  tally.runs);
    return lacking ? fail_with(EXIT_FAILED, &error) : EXIT_DONE;
}

static Exit run_sweep(const Call *call)
{
    LoomError error;
    Shard shard;
    if (!parse_shard(call->shard, &shard, &error))
        return fail_with(EXIT_WRONG_CALL, &error);
    PlanRequest request = call->request;
    request.plugin_policy.runs_python |= !(call->flags & FLAG_LIST);
    Sweep *sweep = sweep_load(call->arguments.items[0], &request, &error);
    if (!sweep || !sweep_prepare(sweep, &error)) {
        sweep_free(sweep);
        return fail_with(EXIT_WRONG_CALL, &error);
    }
    warn_of_idle_plugins(sweep, call->request.plugins);
    Exit status = call->flags & FLAG_LIST ? list(sweep, shard) : execute(sweep, call, shard);
    sweep_free(sweep);
    return status;
}

static Exit describe_sweep(const Command *command, const Call *call)
{
    LoomError error;
    Sweep *sweep =
        sweep_load(call->arguments.items[0], &(PlanRequest){.allow_unset = true}, &error);
    if (!sweep)
        return fail_with(EXIT_WRONG_CALL, &error);
    print_parameters(command, call, sweep->report.about, sweep->parameters.items,
                     sweep->parameters.count);
    printf("\noutput=FOLDER, seeds=N and methods=A,B serve every sweep. Other settings go to its "
           "graphs.\n");
    sweep_free(sweep);
    return EXIT_DONE;
}

const Command command_sweep = {
    .name = "sweep",
    .usage = "SWEEP [NAME=VALUE...]",
    .about = "run a graph over a grid of parameters, with a report",
    .help = "Runs a graph over the settings and seeds of a sweep file, on all cores, and writes\n"
            "report.html and results.csv into the folder `output`. A finished run is reused until\n"
            "its settings, the files that it read or evloom itself change, so the same command\n"
            "resumes after a kill. `evloom sweep SWEEP --help` lists the parameters.\n\n"
            "  evloom sweep quick\n"
            "  evloom sweep n_cars_small data=n-cars mine=refractory --plugin refractory.so\n",
    .required = 1,
    .takes_settings = true,
    .describe = describe_sweep,
    .flags = FLAG_THREADS | FLAG_JOBS | FLAG_SHARD | FLAG_LIST,
    .run = run_sweep,
};
