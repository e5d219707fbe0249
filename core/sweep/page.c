/* A sweep's page: curves for the methods that have levels, and strips of dots for the rest. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "report/spread.h"
#include "sweep/metrics.h"
#include "sweep/report.h"
#include "sweep/results.h"
#include "sweep/shell_line.h"
#include "sweep/verdict.h"
#include "sweep/warnings.h"

enum {
    MOST_FAILURES = 50
};

typedef struct {
    Page page;
    Sweep *sweep;
    const ReportSettings *report;
    double *values; /* room for one for each run */
    Band *bands;    /* and for each variant */
    BandPoint *points;
} Writer;

#define FOR_VARIANTS(variant, sweep)                                                               \
    for (const Variant *(variant) = (sweep)->variants.items;                                       \
         (variant) < (sweep)->variants.items + (sweep)->variants.count; (variant)++)

static void markup(Writer *self, const char *html)
{
    fputs(html, self->page.html);
}

static void element(Writer *self, const char *before, const char *text, const char *after)
{
    markup(self, before);
    page_text(&self->page, text);
    markup(self, after);
}

/* Leaves the values in `self->values`. */
static Spread over_runs(Writer *self, const Run *runs, size_t count, const char *metric)
{
    for (size_t i = 0; i < count; i++)
        self->values[i] = run_metric(self->sweep, &runs[i], metric);
    return spread_of(self->values, count);
}

static Spread over_seeds(Writer *self, const Variant *variant, size_t level, const char *metric)
{
    return over_runs(self, variant_runs(self->sweep, variant, level), self->sweep->seeds, metric);
}

static void write_seconds(Writer *self, double seconds)
{
    page_number(&self->page, seconds < 120    ? seconds
                             : seconds < 7200 ? seconds / 60
                                              : seconds / 3600);
    markup(self, !isfinite(seconds) ? "" : seconds < 120 ? " s" : seconds < 7200 ? " min" : " h");
}

static void write_bytes(Writer *self, double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1000;
    if (isfinite(bytes))
        fprintf(self->page.html, "%.3g %s", bytes, units[unit]);
    else
        page_number(&self->page, bytes);
}

static const char *command_of(Sweep *sweep, LoomError *error)
{
    const char *const first[] = {"evloom", "sweep", sweep->name};
    size_t count = COUNT_OF(first), most = count + sweep->given.count + 2 * sweep->plugins.count;
    const char **words = arena_alloc(&sweep->arena, (most + 1) * sizeof *words, error);
    if (!words)
        return NULL;
    memcpy(words, first, sizeof first);
    for (size_t i = 0; i < sweep->given.count; i++)
        words[count++] = sweep->given.items[i];
    for (size_t i = 0; i < sweep->plugins.count; i++) {
        words[count++] = "--plugin";
        words[count++] = sweep->plugins.items[i];
    }
    return shell_line(words, &sweep->arena, error);
}

static void write_summary(Writer *self, const char *command)
{
    const Sweep *sweep = self->sweep;
    if (self->report->about)
        element(self, "<p>", self->report->about, "</p>\n");
    element(self, "<p><code>", command, "");
    Spread time = over_runs(self, sweep->runs.items, sweep->runs.count, "cpu_seconds");
    fprintf(self->page.html,
            "</code></p>\n<dl><div><dt>runs finished</dt><dd%s>%zu of %zu</dd></div>\n"
            "<div><dt>seeds</dt><dd>%zu</dd></div>\n<div><dt>processor time</dt><dd>",
            time.count < sweep->runs.count ? " class=\"c7\"" : "", time.count, sweep->runs.count,
            sweep->seeds);
    write_seconds(self, time.mean * (double)time.count);
    markup(self, "</dd></div></dl>\n");
}

static void write_cost_titles(Writer *self)
{
    if (self->report->cost)
        markup(self, "<th>ns per event</th><th>state</th>");
    markup(self, "<th>run's time</th><th>run's memory</th></tr>\n");
}

/* A node's time is by the clock, and other programs only ever add to it. */
static void write_costs(Writer *self, const Run *runs, size_t count)
{
    if (self->report->cost) {
        for (size_t i = 0; i < count; i++)
            self->values[i] = run_nanoseconds_per_event(self->sweep, &runs[i]);
        markup(self, "<td>");
        page_number(&self->page, spread_of(self->values, count).least);
        for (size_t i = 0; i < count; i++)
            self->values[i] = run_state_bytes(self->sweep, &runs[i]);
        markup(self, "</td><td>");
        write_bytes(self, spread_of(self->values, count).most);
        markup(self, "</td>");
    }
    markup(self, "<td>");
    write_seconds(self, over_runs(self, runs, count, "cpu_seconds").median);
    markup(self, "</td><td>");
    write_bytes(self, over_runs(self, runs, count, "peak_rss_bytes").most);
    markup(self, "</td></tr>\n");
}

static void write_cost_note(Writer *self)
{
    markup(self, "<p><small>");
    if (self->report->cost)
        markup(self, "The time per event is the subsampler's own, in its fastest run. It includes "
                     "the reset before each sample. State is the memory that it allocates. ");
    markup(self, "A run's time is the median of processor time, and its memory the highest peak."
                 "</small></p>\n");
}

/* ---- Curves ---- */

static int by_x(const void *first, const void *second)
{
    const BandPoint *a = first, *b = second;
    return (a->x > b->x) - (a->x < b->x);
}

static void write_bands(Writer *self, const char *metric)
{
    const char *reference = self->report->reference;
    BandChart chart = {metric, self->report->axis, self->bands, .level = NAN};
    BandPoint *next = self->points;
    FOR_VARIANTS (variant, self->sweep) {
        if (reference && !variant->levels && strcmp(variant->name, reference) == 0) {
            chart.level = over_seeds(self, variant, 0, metric).mean;
            chart.level_name = reference;
        }
        if (!variant_is_curve(self->sweep, variant))
            continue;
        BandPoint *first = next;
        for (size_t level = 0; level < variant->levels; level++) {
            next->x = over_seeds(self, variant, level, self->report->against).mean;
            next->y = over_seeds(self, variant, level, metric);
            next += next->x > 0 && next->y.count;
        }
        qsort(first, (size_t)(next - first), sizeof *first, by_x);
        self->bands[curve_index(self->sweep, variant)] = (Band){
            variant->name, first, (size_t)(next - first), variant_is_judged(self->sweep, variant)};
        chart.count++;
    }
    page_bands(&self->page, &chart);
}

/* Says so where a metric rests on fewer seeds than the others. */
static void write_cell(Writer *self, Spread spread)
{
    markup(self, "<td>");
    page_spread(&self->page, spread);
    if (spread.count && spread.count < self->sweep->seeds)
        fprintf(self->page.html, "<small class=\"c7\"> (%zu of %zu seeds)</small>", spread.count,
                self->sweep->seeds);
}

static void write_areas(Writer *self, const char *metric, Ranking ranking)
{
    const Sweep *sweep = self->sweep;
    Interval shared = ranking.shared;
    element(
        self, "<p>nAUC is a curve's mean ", metric,
        " over the logarithmic axis, worked out for each seed. The first covers the curve's own "
        "range, and the second the range that all curves share");
    if (shared.high > shared.low && isfinite(shared.high))
        fprintf(self->page.html, ", %.4g to %.4g", shared.low, shared.high);
    markup(self, ". The highest there comes first.</p>\n");
    markup(
        self,
        "<div class=\"wide\"><table><tr><th>method</th><th>nAUC</th><th>in the shared range</th>");
    write_cost_titles(self);
    for (const RankedCurve *next = ranking.items; next < ranking.items + ranking.count; next++) {
        const Variant *variant = next->variant;
        bool strong = variant_is_judged(sweep, variant);
        markup(self, strong ? "<tr class=\"strong\"><td>" : "<tr><td>");
        page_key(&self->page, curve_index(sweep, variant), variant->name);
        if (next->levels < variant->levels)
            fprintf(self->page.html, "<small class=\"c7\">(%zu of %zu levels)</small>",
                    next->levels, variant->levels);
        markup(self, "</td>");
        write_cell(self, next->own);
        markup(self, "</td>");
        write_cell(self, next->shared);
        markup(self, "</td>");
        write_costs(self, variant_runs(sweep, variant, 0), variant->levels * sweep->seeds);
    }
    markup(self, "</table></div>\n");
}

static void write_levels(Writer *self, const Variant *any, const char *metric)
{
    const Sweep *sweep = self->sweep;
    element(self, "<p>At each level: ", metric, "");
    element(self, ", and under it ", self->report->axis,
            ".</p>\n<div class=\"wide\"><table><tr><th>level</th>");
    for (size_t level = 0; level < any->levels; level++)
        element(self, "<th>", variant_runs(sweep, any, level)->level, "</th>");
    markup(self, "</tr>\n");
    FOR_VARIANTS (variant, sweep) {
        if (!variant_is_curve(sweep, variant))
            continue;
        element(self, "<tr><td>", variant->name, "</td>");
        for (size_t level = 0; level < variant->levels; level++) {
            write_cell(self, over_seeds(self, variant, level, metric));
            markup(self, "<br><small>");
            page_number(&self->page, over_seeds(self, variant, level, self->report->against).mean);
            markup(self, "</small></td>");
        }
        markup(self, "</tr>\n");
    }
    markup(self, "</table></div>\n");
}

static bool write_curves(Writer *self, LoomError *error)
{
    for (size_t i = 0; i < self->report->metric_count; i++) {
        const char *metric = self->report->metrics[i];
        Ranking ranking;
        if (!rank_curves(self->sweep, metric, &ranking, error))
            return false;
        if (!ranking.count)
            break;
        element(self, "<h2>Curves of ", metric, " against ");
        element(self, "", self->report->axis,
                "</h2>\n<p>A point is the mean over the seeds. Its band, like each &plusmn; below, "
                "is their standard deviation. Point at a line to see it alone.</p>\n");
        write_bands(self, metric);
        write_areas(self, metric, ranking);
        write_levels(self, ranking.items->variant, metric);
    }
    return true;
}

/* ---- Cases: all that is no curve ---- */

static bool is_case(const Sweep *sweep, const Run *run)
{
    return !variant_is_curve(sweep, &sweep->variants.items[run->variant]);
}

static void write_case(Writer *self, const Run *runs, const Axis *axis)
{
    const Sweep *sweep = self->sweep;
    const char *name = sweep->variants.items[runs->variant].name;
    element(self, "<tr><td>", *name ? name : "every seed", "");
    if (runs->level)
        element(self, ", level ", runs->level, "");
    markup(self, "</td>");
    for (size_t i = 0; i < self->report->metric_count; i++) {
        write_cell(self, over_runs(self, runs, sweep->seeds, self->report->metrics[i]));
        if (i == 0) {
            markup(self, "</td><td class=\"strip\">");
            page_strip(&self->page, axis, self->values, sweep->seeds);
        }
        markup(self, "</td>");
    }
    write_costs(self, runs, sweep->seeds);
}

static void write_cases(Writer *self)
{
    const Sweep *sweep = self->sweep;
    const ReportSettings *report = self->report;
    const Run *first = sweep->runs.items, *end = first + sweep->runs.count;
    size_t count = 0;
    for (const Run *run = first; run < end; run++)
        if (is_case(sweep, run))
            self->values[count++] = run_metric(sweep, run, report->metrics[0]);
    if (!count)
        return;
    Spread all = spread_of(self->values, count);
    Axis axis = all.count ? axis_linear(all.least, all.most, 0, true) : (Axis){.high = 1};
    element(self, "<h2>", report->cases ? report->cases : "Results", "</h2>\n");
    element(self, "<p>A dot is one seed's ", report->metrics[0],
            ". The bar is their mean, and &plusmn; their standard deviation.</p>\n");
    markup(self, "<div class=\"wide\"><table><tr><th></th>");
    for (size_t i = 0; i < report->metric_count; i++) {
        element(self, "<th>", report->metrics[i], i ? "" : "</th><th class=\"strip\">");
        if (i == 0)
            page_strip_ticks(&self->page, &axis);
        markup(self, "</th>");
    }
    write_cost_titles(self);
    for (const Run *runs = first; runs < end; runs += sweep->seeds)
        if (is_case(sweep, runs))
            write_case(self, runs, &axis);
    markup(self, "</table></div>\n");
}

static void write_failures(Writer *self)
{
    const Sweep *sweep = self->sweep;
    size_t count = 0;
    for (const Run *run = sweep->runs.items; run < sweep->runs.items + sweep->runs.count; run++) {
        if (!result_failure(run) || ++count > MOST_FAILURES)
            continue;
        element(self, count == 1 ? "<h2>Failed runs</h2>\n<ul>\n<li><b>" : "<li><b>",
                run_name(sweep, run).text, "</b>: ");
        element(self, "", result_failure(run), "");
        element(self, " <small>runs/", run->key, "/log</small></li>\n");
    }
    if (count > MOST_FAILURES)
        fprintf(self->page.html, "<li>and %zu more, which " SWEEP_TABLE " lists</li>\n",
                count - MOST_FAILURES);
    markup(self, count ? "</ul>\n" : "");
}

static void write_warnings(Writer *self)
{
    Warnings warnings = warnings_gather(self->sweep);
    for (size_t i = 0; i < warnings.count; i++) {
        element(self, i ? "<li><b>" : "<h2>Warnings</h2>\n<ul>\n<li><b>",
                warning_source(self->sweep, &warnings.items[i]).text, "</b>: ");
        element(self, "", warnings.items[i].text, "</li>\n");
    }
    markup(self, warnings.count ? "</ul>\n" : "");
}

bool sweep_write_page(Sweep *sweep, OutputFile *file, LoomError *error)
{
    Arena *arena = &sweep->arena;
    Writer writer = {
        .sweep = sweep,
        .report = &sweep->report,
        .values = arena_alloc(arena, sweep->runs.count * sizeof(double), error),
        .bands = arena_alloc(arena, sweep->variants.count * sizeof(Band), error),
        .points = arena_alloc(arena, sweep->runs.count / sweep->seeds * sizeof(BandPoint), error),
    };
    const char *title = sweep->report.title ? sweep->report.title : basename(sweep->path);
    const char *command = command_of(sweep, error);
    Verdicts verdicts;
    if (!command || !writer.values || !writer.bands || !writer.points ||
        !verdicts_reach(sweep, &verdicts, error) || !page_open(&writer.page, title, error))
        return false;
    write_summary(&writer, command);
    page_verdicts(&writer.page, verdicts);
    bool written = write_curves(&writer, error);
    write_cases(&writer);
    write_cost_note(&writer);
    write_failures(&writer);
    write_warnings(&writer);
    written = written && page_commit(&writer.page, file, error);
    page_close(&writer.page);
    return written;
}
