/* A row of CSV for each run. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/csv_cell.h"
#include "base/numbers.h"
#include "data/jackknife.h"
#include "sweep/metrics.h"
#include "sweep/report.h"
#include "sweep/results.h"

/* A setting that varies, or a stage's metric. */
typedef struct {
    const char *name;
    size_t stage;
} Column;

typedef LIST(Column) Columns;

typedef struct {
    const Sweep *sweep;
    Columns settings, metrics;
    Interval shared;
    OutputFile *file;
} Table;

static const char *const totals[] = {"seconds", "cpu_seconds", "peak_rss_bytes"};

/* Runs mostly have the same columns in the same order, so the search begins after the last find. */
static bool add_column(Columns *columns, size_t *next, Column column, LoomError *error)
{
    for (size_t tries = 0; tries < columns->count; tries++) {
        const Column *known = &columns->items[(*next)++ % columns->count];
        if (known->stage == column.stage && strcmp(known->name, column.name) == 0)
            return true;
    }
    return LIST_ADD(columns, column, error);
}

static const cJSON *metrics_of(const Run *run, size_t stage)
{
    return cJSON_GetObjectItem(result_of_stage(run, stage), "metrics");
}

static bool find_columns(Table *table, LoomError *error)
{
    const Run *first = table->sweep->runs.items, *end = first + table->sweep->runs.count;
    size_t next = 0;
    for (const Run *run = first; run < end; run++)
        for (size_t i = 0; i < run->varied.count; i++)
            if (!add_column(&table->settings, &next, (Column){run->varied.items[i].name, 0}, error))
                return false;
    for (size_t stage = table->sweep->stage_count; stage-- > 0;)
        for (const Run *run = first; run < end; run++) {
            const cJSON *metrics = metrics_of(run, stage);
            for (const cJSON *metric = metrics ? metrics->child : NULL; metric;
                 metric = metric->next)
                if (!strstr(metric->string, JACKKNIFE_MARK) &&
                    !add_column(&table->metrics, &next, (Column){metric->string, stage}, error))
                    return false;
        }
    return true;
}

static bool put_text(const Table *table, const char *text, LoomError *error)
{
    return output_file_printf(table->file, error, ",") &&
           (!text || csv_cell_write(table->file, text, error));
}

static bool put_number(const Table *table, double value, LoomError *error)
{
    return isfinite(value) ? output_file_printf(table->file, error, ",%.10g", value)
                           : put_text(table, NULL, error);
}

/* Whether a column before or after the metrics has this title, as the setting `rate` may. */
static bool is_taken(const Table *table, const char *title)
{
    static const char *const fixed[] = {"name",        "level",          "seed",         "status",
                                        "nauc",        "nauc_shared",    "ns_per_event", "seconds",
                                        "cpu_seconds", "peak_rss_bytes", "folder",       "failure"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (strcmp(fixed[i], title) == 0)
            return true;
    for (size_t i = 0; i < table->settings.count; i++)
        if (strcmp(table->settings.items[i].name, title) == 0)
            return true;
    return false;
}

static bool put_metric_title(const Table *table, const Column *column, LoomError *error)
{
    char title[400];
    snprintf(title, sizeof title, "%s", column->name);
    if (column->stage + 1 < table->sweep->stage_count || is_taken(table, title))
        snprintf(title, sizeof title, "%s.%s", table->sweep->stages[column->stage].name,
                 column->name);
    /* The setting train.rate, and the rate that the stage `train` ended with. */
    if (is_taken(table, title))
        snprintf(title + strlen(title), sizeof title - strlen(title), " (metric)");
    return put_text(table, title, error);
}

static bool write_titles(const Table *table, LoomError *error)
{
    const Sweep *sweep = table->sweep;
    bool good = output_file_printf(table->file, error, "name,level,seed,status");
    for (size_t i = 0; good && i < table->settings.count; i++)
        good = put_text(table, table->settings.items[i].name, error);
    good =
        good &&
        (!sweep->report.against || output_file_printf(table->file, error, ",nauc,nauc_shared")) &&
        (!sweep->report.cost || put_text(table, "ns_per_event", error));
    for (size_t i = 0; good && i < table->metrics.count; i++)
        good = put_metric_title(table, &table->metrics.items[i], error);
    for (size_t i = 0; good && i < COUNT_OF(totals); i++)
        good = put_text(table, totals[i], error);
    return good && output_file_printf(table->file, error, ",folder,failure\n");
}

static bool write_row(const Table *table, const Run *run, LoomError *error)
{
    const Sweep *sweep = table->sweep;
    const Variant *variant = &sweep->variants.items[run->variant];
    bool good = csv_cell_write(table->file, variant->name, error) &&
                put_text(table, run->level, error) &&
                output_file_printf(table->file, error, ",%" PRIu64 ",%s", run->seed,
                                   result_status(sweep, run));
    for (size_t i = 0; good && i < table->settings.count; i++) {
        const Assignment *setting = assignments_find(run->varied, table->settings.items[i].name);
        good = put_text(table, setting ? setting->text : NULL, error);
    }
    Interval ranges[] = {WHOLE_RANGE, table->shared};
    for (size_t i = 0; good && sweep->report.against && i < COUNT_OF(ranges); i++) {
        double area = variant_area(sweep, variant, run->seed, sweep->report.metrics[0], ranges[i]);
        good = put_number(table, area, error);
    }
    good = good &&
           (!sweep->report.cost || put_number(table, run_nanoseconds_per_event(sweep, run), error));
    for (size_t i = 0; good && i < table->metrics.count; i++) {
        const Column *column = &table->metrics.items[i];
        const cJSON *metric =
            cJSON_GetObjectItemCaseSensitive(metrics_of(run, column->stage), column->name);
        good = put_number(table, cJSON_GetNumberValue(metric), error);
    }
    for (size_t i = 0; good && i < COUNT_OF(totals); i++)
        good = put_number(table, run_metric(sweep, run, totals[i]), error);
    return good && output_file_printf(table->file, error, ",runs/%s", run->key) &&
           put_text(table, result_failure(run), error) &&
           output_file_printf(table->file, error, "\n");
}

bool sweep_write_table(Sweep *sweep, OutputFile *file, LoomError *error)
{
    Table table = {sweep, .shared = shared_range(sweep), .file = file};
    bool good = find_columns(&table, error) && write_titles(&table, error);
    for (size_t i = 0; good && i < sweep->runs.count; i++)
        good = write_row(&table, &sweep->runs.items[i], error);
    free(table.settings.items);
    free(table.metrics.items);
    return good && output_file_commit(file, error);
}
