#include "sweep/metrics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/nearest.h"
#include "sweep/results.h"

enum {
    USUAL_METRICS = 4
};

static bool is_usable(CurvePoint point)
{
    return point.x > 0 && isfinite(point.x) && isfinite(point.y);
}

static int by_x(const void *first, const void *second)
{
    const CurvePoint *a = first, *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

double normalised_area(CurvePoint *points, size_t count, Interval range)
{
    size_t usable = 0;
    for (size_t i = 0; i < count; i++)
        if (is_usable(points[i]))
            points[usable++] = points[i];
    qsort(points, usable, sizeof *points, by_x);
    double area = 0, width = 0;
    for (size_t i = 1; i < usable; i++) {
        CurvePoint left = points[i - 1], right = points[i];
        double from = log(fmax(left.x, range.low)), to = log(fmin(right.x, range.high));
        if (!(to > from))
            continue;
        double middle = ((from + to) / 2 - log(left.x)) / (log(right.x) - log(left.x));
        area += (to - from) * (left.y + middle * (right.y - left.y));
        width += to - from;
    }
    return width > 0 ? area / width : NAN;
}

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* Finds NAME or STAGE.NAME among the stages' "metrics" or "nodes", and tells which stage had it. */
static const cJSON *find(const Sweep *sweep, const Run *run, const char *group, const char *name,
                         const cJSON **stage)
{
    for (size_t i = result_is_whole(sweep, run) ? sweep->stage_count : 0; i-- > 0;) {
        size_t length = strlen(sweep->stages[i].name);
        bool named = strncmp(name, sweep->stages[i].name, length) == 0 && name[length] == '.';
        const cJSON *items = member(*stage = result_of_stage(run, i), group);
        const cJSON *found = named ? member(items, name + length + 1) : NULL;
        if (found || (found = member(items, name)))
            return found;
    }
    return NULL;
}

double run_metric(const Sweep *sweep, const Run *run, const char *name)
{
    const cJSON *stage, *metric = find(sweep, run, "metrics", name, &stage);
    if (metric || !result_is_whole(sweep, run))
        return cJSON_GetNumberValue(metric);
    if (strcmp(name, "level") == 0 && run->level) {
        char *end;
        double level = strtod(run->level, &end);
        return *end ? NAN : level;
    }
    double all = 0;
    for (size_t i = 0; i < sweep->stage_count; i++) {
        double value = cJSON_GetNumberValue(member(result_of_stage(run, i), name));
        all = strcmp(name, "peak_rss_bytes") == 0 ? fmax(all, value) : all + value;
    }
    return all;
}

/* A metric has its node's name in front where another node has one like it. */
static double metric_of_node(const cJSON *stage, const cJSON *node, const char *name)
{
    char label[2 * PLAN_MAX_NAME];
    snprintf(label, sizeof label, "%s.%s", node->string, name);
    const cJSON *metrics = member(stage, "metrics"), *own = member(metrics, label);
    return cJSON_GetNumberValue(own ? own : member(metrics, name));
}

static const cJSON *find_subsampler(const Sweep *sweep, const Run *run, const cJSON **stage)
{
    return sweep->report.cost ? find(sweep, run, "nodes", sweep->report.cost, stage) : NULL;
}

double run_nanoseconds_per_event(const Sweep *sweep, const Run *run)
{
    const cJSON *stage, *node = find_subsampler(sweep, run, &stage);
    if (!node)
        return NAN;
    double seconds = cJSON_GetNumberValue(member(node, "busy_seconds"));
    return 1e9 * seconds / metric_of_node(stage, node, "events_seen");
}

double run_state_bytes(const Sweep *sweep, const Run *run)
{
    const cJSON *stage, *node = find_subsampler(sweep, run, &stage);
    return node ? metric_of_node(stage, node, "state_bytes") : NAN;
}

bool variant_is_curve(const Sweep *sweep, const Variant *variant)
{
    return sweep->report.against && variant->levels > 1;
}

bool variant_is_judged(const Sweep *sweep, const Variant *variant)
{
    bool rival = false;
    for (size_t i = 0; sweep->report.baselines && !rival && i < sweep->variants.count; i++)
        rival =
            sweep->variants.items[i].baseline && variant_is_curve(sweep, &sweep->variants.items[i]);
    return rival && !variant->baseline && variant_is_curve(sweep, variant);
}

size_t curve_index(const Sweep *sweep, const Variant *variant)
{
    const Variant *first = sweep->variants.items, *end = first + sweep->variants.count;
    size_t index = 0;
    for (const Variant *other = first; other < end; other++)
        index += variant_is_curve(sweep, other) &&
                 (other->baseline == variant->baseline ? other < variant : variant->baseline);
    return index;
}

const Run *variant_runs(const Sweep *sweep, const Variant *variant, size_t level)
{
    return &sweep->runs.items[variant->first_run + level * sweep->seeds];
}

/* False unless it is a curve, and all its runs at this seed have finished. */
static bool curve_of(const Sweep *sweep, const Variant *variant, size_t seed, const char *metric,
                     CurvePoint points[SOURCE_MAX_MEMBERS])
{
    bool whole = variant_is_curve(sweep, variant);
    for (size_t level = 0; whole && level < variant->levels; level++) {
        const Run *run = variant_runs(sweep, variant, level) + seed;
        whole = result_is_whole(sweep, run);
        points[level] = (CurvePoint){run_metric(sweep, run, sweep->report.against),
                                     run_metric(sweep, run, metric)};
    }
    return whole;
}

double variant_area(const Sweep *sweep, const Variant *variant, size_t seed, const char *metric,
                    Interval range)
{
    CurvePoint points[SOURCE_MAX_MEMBERS];
    return curve_of(sweep, variant, seed, metric, points)
               ? normalised_area(points, variant->levels, range)
               : NAN;
}

Interval shared_range(const Sweep *sweep)
{
    Interval shared = WHOLE_RANGE;
    for (size_t i = 0; i < sweep->variants.count * sweep->seeds; i++) {
        const Variant *variant = &sweep->variants.items[i / sweep->seeds];
        CurvePoint points[SOURCE_MAX_MEMBERS];
        if (!curve_of(sweep, variant, i % sweep->seeds, "seconds", points))
            continue;
        Interval own = {INFINITY, 0};
        for (const CurvePoint *point = points; point < points + variant->levels; point++)
            if (is_usable(*point))
                own = (Interval){fmin(own.low, point->x), fmax(own.high, point->x)};
        if (own.high > own.low)
            shared = (Interval){fmax(shared.low, own.low), fmin(shared.high, own.high)};
    }
    return shared;
}

static Spread area_over_seeds(const Sweep *sweep, const Variant *variant, const char *metric,
                              Interval range, double *areas)
{
    for (size_t seed = 0; seed < sweep->seeds; seed++)
        areas[seed] = variant_area(sweep, variant, seed, metric, range);
    return spread_of(areas, sweep->seeds);
}

static size_t fewest_points(const Sweep *sweep, const Variant *variant, const char *metric)
{
    size_t fewest = variant->levels;
    for (size_t seed = 0; seed < sweep->seeds; seed++) {
        CurvePoint points[SOURCE_MAX_MEMBERS];
        if (!curve_of(sweep, variant, seed, metric, points))
            continue;
        size_t usable = 0;
        for (size_t level = 0; level < variant->levels; level++)
            usable += is_usable(points[level]);
        fewest = MIN(fewest, usable);
    }
    return fewest;
}

static int by_standing(const void *first, const void *second)
{
    const RankedCurve *a = first, *b = second;
    double ours = fmax(a->shared.mean, -INFINITY), theirs = fmax(b->shared.mean, -INFINITY);
    return ours != theirs ? (ours < theirs) - (ours > theirs) : (int)(a->variant - b->variant);
}

bool rank_curves(Sweep *sweep, const char *metric, Ranking *ranking, LoomError *error)
{
    const Variant *first = sweep->variants.items, *end = first + sweep->variants.count;
    double *areas = arena_alloc(&sweep->arena, sweep->seeds * sizeof *areas, error);
    RankedCurve *items = arena_alloc(&sweep->arena, sweep->variants.count * sizeof *items, error);
    if (!areas || !items)
        return false;
    Interval shared = shared_range(sweep);
    size_t count = 0;
    for (const Variant *variant = first; variant < end; variant++) {
        if (!variant_is_curve(sweep, variant))
            continue;
        items[count] = (RankedCurve){variant, .levels = fewest_points(sweep, variant, metric)};
        items[count].own = area_over_seeds(sweep, variant, metric, WHOLE_RANGE, areas);
        items[count++].shared = area_over_seeds(sweep, variant, metric, shared, areas);
    }
    qsort(items, count, sizeof *items, by_standing);
    *ranking = (Ranking){items, count, shared};
    return true;
}

static void choose_metrics(Sweep *sweep, const Run *finished)
{
    ReportSettings *report = &sweep->report;
    const cJSON *metrics = member(result_of_stage(finished, sweep->stage_count - 1), "metrics");
    for (const cJSON *metric = metrics ? metrics->child : NULL; metric; metric = metric->next)
        if (report->metric_count < USUAL_METRICS && !strchr(metric->string, '/'))
            report->metrics[report->metric_count++] = metric->string;
    if (!report->metric_count)
        report->metrics[report->metric_count++] = "seconds";
}

static bool check_metric(const Sweep *sweep, const Run *finished, const char *name,
                         LoomError *error)
{
    const cJSON *stage;
    for (const Run *run = finished; run < sweep->runs.items + sweep->runs.count; run++)
        if (!isnan(run_metric(sweep, run, name)) || find(sweep, run, "metrics", name, &stage))
            return true;
    Nearest nearest = {.wanted = name};
    for (size_t i = 0; i < sweep->stage_count; i++)
        for (const cJSON *metric = member(result_of_stage(finished, i), "metrics")->child; metric;
             metric = metric->next)
            nearest_offer(&nearest, metric->string);
    return nearest_fail(&nearest, error, "%.300s: report: no run has a metric \"%s\"", sweep->path,
                        name);
}

bool metrics_gather(Sweep *sweep, LoomError *error)
{
    const Run *finished = NULL;
    bool all = true;
    for (size_t i = sweep->runs.count; i-- > 0;) {
        Run *run = &sweep->runs.items[i];
        result_read(sweep, run);
        finished = result_is_whole(sweep, run) ? run : finished;
        all &= finished == run;
    }
    const ReportSettings *report = &sweep->report;
    if (!report->metric_count)
        choose_metrics(sweep, finished ? finished : sweep->runs.items);
    if (!all || !finished)
        return true;
    for (size_t i = 0; i < report->metric_count; i++)
        if (!check_metric(sweep, finished, report->metrics[i], error))
            return false;
    for (size_t i = 0; i < sweep->variants.count; i++)
        if (variant_is_curve(sweep, &sweep->variants.items[i]))
            return check_metric(sweep, finished, report->against, error);
    return true;
}
