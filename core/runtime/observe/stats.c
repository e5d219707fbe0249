#include "runtime/observe/stats.h"

#include <cjson/cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "report/costs.h"

/* getrusage() would not do: its peak includes that of the program which started us. */
int64_t peak_rss_bytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    int64_t kilobytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kilobytes = strtoll(line + strlen(key), NULL, 10);
    fclose(status);
    return kilobytes * 1024;
}

static double sum_of_peaks(const Stats *stats)
{
    int64_t peaks[PLAN_MAX_NODES + 1] = {peak_rss_bytes()};
    for (int node = 0; node < stats->plan->node_count; node++) {
        int64_t *peak = &peaks[stats->layout->process[node]];
        *peak = MAX(*peak, stats->totals[node].peak_rss_bytes);
    }
    double sum = 0;
    for (int process = 0; process < stats->layout->process_count; process++)
        sum += (double)peaks[process];
    return sum;
}

static bool add_metrics(cJSON *metrics, const History *history)
{
    for (const Curve *curve = history->curves; curve < history->curves + history->count; curve++)
        if (!is_cost_metric(curve->head.name) &&
            !cJSON_AddNumberToObject(metrics, history_label(history, curve).text,
                                     curve_last(curve).value))
            return false;
    return metrics;
}

static bool add_nodes(cJSON *nodes, const Stats *stats)
{
    for (int node = 0; node < stats->plan->node_count; node++) {
        const Totals *totals = &stats->totals[node];
        cJSON *entry = cJSON_AddObjectToObject(nodes, stats->plan->nodes[node].name);
        if (!cJSON_AddStringToObject(entry, "type", stats->plan->nodes[node].type->name) ||
            !cJSON_AddNumberToObject(entry, "messages", (double)totals->messages) ||
            !cJSON_AddNumberToObject(entry, "busy_seconds", totals->busy_seconds) ||
            !cJSON_AddNumberToObject(entry, "dropped", (double)totals->dropped))
            return false;
    }
    return nodes;
}

static bool add_cost(cJSON *parent, const CostRow *row)
{
    cJSON *entry = cJSON_AddObjectToObject(parent, row->name);
    return cJSON_AddNumberToObject(entry, "parameters", row->parameters) &&
           cJSON_AddNumberToObject(entry, "multiply_adds", row->multiply_adds) &&
           cJSON_AddNumberToObject(entry, "dense_multiply_adds", row->dense_multiply_adds) &&
           cJSON_AddNumberToObject(entry, "additions", row->additions) &&
           (isnan(row->sparsity) || cJSON_AddNumberToObject(entry, "sparsity", row->sparsity)) &&
           cJSON_AddNumberToObject(entry, "joules", row->joules);
}

static bool add_costs(cJSON *root, const Plan *plan, const History *history)
{
    Costs costs = {.plan = plan};
    for (const Curve *curve = history->curves; curve < history->curves + history->count; curve++)
        costs_add(&costs, curve->head.node, curve->head.name, curve_last(curve).value);
    CostRow rows[PLAN_MAX_NODES + 1];
    int networks = costs_tabulate(&costs, rows);
    if (!networks)
        return true;
    cJSON *cost = cJSON_AddObjectToObject(root, "cost");
    cJSON *picojoules = cJSON_AddObjectToObject(cost, "picojoules");
    cJSON *nodes = cJSON_AddObjectToObject(cost, "nodes");
    for (int i = 0; i < networks; i++)
        if (!add_cost(nodes, &rows[i]))
            return false;
    return cJSON_AddNumberToObject(picojoules, "multiply_add", plan->picojoules.multiply_add) &&
           cJSON_AddNumberToObject(picojoules, "addition", plan->picojoules.addition) &&
           add_cost(cost, &rows[networks]);
}

bool stats_write(const Stats *stats, OutputFile *file, LoomError *error)
{
    cJSON *root = cJSON_CreateObject();
    bool whole = (!stats->incomplete || cJSON_AddTrueToObject(root, "incomplete")) &&
                 cJSON_AddNumberToObject(root, "seconds", stats->seconds) &&
                 cJSON_AddNumberToObject(root, "peak_rss_bytes", sum_of_peaks(stats)) &&
                 add_metrics(cJSON_AddObjectToObject(root, "metrics"), stats->history) &&
                 add_nodes(cJSON_AddObjectToObject(root, "nodes"), stats) &&
                 add_costs(root, stats->plan, stats->history);
    char *text = whole ? cJSON_Print(root) : NULL;
    cJSON_Delete(root);
    bool written = text ? output_file_printf(file, error, "%s\n", text)
                        : loom_fail(error, "out of memory for the stats");
    free(text);
    return written && output_file_commit(file, error);
}
