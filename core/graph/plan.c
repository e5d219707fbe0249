#include "graph/plan.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/options.h"
#include "graph/train_settings.h"

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    catalog_close(&plan->catalog);
    arena_free(&plan->arena);
    free(plan);
}

int plan_find_node(const Plan *plan, const char *name)
{
    for (int i = 0; i < plan->node_count; i++)
        if (strcmp(plan->nodes[i].name, name) == 0)
            return i;
    return -1;
}

static bool check_setting(TextList settings, size_t index, LoomError *error)
{
    const char *text = settings.items[index];
    size_t length = strcspn(text, "=");
    if (!length || !text[length])
        return loom_fail(error, "expected NAME=VALUE");
    if (strlen(text + length + 1) > PLAN_MAX_TEXT)
        return loom_fail(error, "a value may have %d bytes", PLAN_MAX_TEXT);
    for (size_t i = 0; i < index; i++)
        if (strncmp(settings.items[i], text, length + 1) == 0)
            return loom_fail(error, "this is repeated, after %.300s", settings.items[i]);
    return true;
}

bool settings_check(TextList settings, LoomError *error)
{
    for (size_t i = 0; i < settings.count; i++)
        if (!check_setting(settings, i, error))
            return loom_fail_in(error, "%.300s", settings.items[i]);
    return true;
}

/* Adds to an object, or to an array if there is no key. */
static bool add(cJSON *parent, const char *key, const char *text)
{
    cJSON *item = cJSON_CreateString(text);
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return true;
    cJSON_Delete(item);
    return false;
}

/* Doubles each dollar sign, so that nothing in it is taken for a parameter. */
static bool add_literal(cJSON *parent, const char *key, const char *text)
{
    char literal[2 * PLAN_MAX_TEXT + 2];
    size_t used = 0;
    for (; *text && used + 2 < sizeof literal; text++) {
        if (*text == '$')
            literal[used++] = '$';
        literal[used++] = *text;
    }
    literal[used] = '\0';
    return add(parent, key, literal);
}

static bool add_values(cJSON *object, const LoomNodeType *type, const char *const *values)
{
    for (int i = 0; i < option_count(type); i++)
        if (values[i] && !add_literal(object, type->options[i].name, values[i]))
            return false;
    return object;
}

static const char *output_name(const Plan *plan, int node, int port)
{
    return plan->nodes[node].type->outputs[port].name;
}

static bool add_graph(cJSON *root, const Plan *plan)
{
    cJSON *nodes = cJSON_AddObjectToObject(root, "nodes");
    cJSON *edges = cJSON_AddArrayToObject(root, "edges");
    cJSON *taps = cJSON_AddArrayToObject(root, "taps");
    bool good = true;
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        if (node->replica)
            continue;
        cJSON *object = cJSON_AddObjectToObject(nodes, node->origin);
        good &=
            add(object, "type", node->type->name) && add(object, "process", node->origin_process) &&
            (node->replicas == 1 || cJSON_AddNumberToObject(object, "replicas", node->replicas)) &&
            add_values(object, node->type, node->values);
    }
    char text[PLAN_MAX_TEXT + 4 * PLAN_MAX_NAME];
    for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++) {
        const PlanNode *to = &plan->nodes[edge->to];
        if (plan->nodes[edge->from].replica || to->replica)
            continue;
        snprintf(text, sizeof text, "%s.%s %s %s.%s", plan->nodes[edge->from].origin,
                 output_name(plan, edge->from, edge->from_port), edge->drops ? "~>" : "->",
                 to->origin, to->type->inputs[edge->to_port].name);
        good &= add(edges, NULL, text);
    }
    for (const PlanTap *tap = plan->taps; tap < plan->taps + plan->tap_count; tap++) {
        snprintf(text, sizeof text, "%s.%s=%s", plan->nodes[tap->node].name,
                 output_name(plan, tap->node, tap->port), tap->path);
        good &= add(taps, NULL, text);
    }
    return good;
}

/* The text is a graph file with nothing left to work out, and keys for taps and placement. */
char *plan_to_text(const Plan *plan, LoomError *error)
{
    char seed[24];
    snprintf(seed, sizeof seed, "%" PRIu64, plan->seed);
    cJSON *root = cJSON_CreateObject();
    cJSON *plugins = cJSON_AddArrayToObject(root, "plugins");
    bool good =
        add(root, "seed", seed) && add_graph(root, plan) &&
        (!plan->weights || add_literal(root, "weights", plan->weights)) &&
        (!plan->unused || add_literal(root, "unused", plan->unused)) &&
        (!plan->picojoules.text || add_literal(root, "picojoules", plan->picojoules.text)) &&
        (!plan->train ||
         add_values(cJSON_AddObjectToObject(root, "train"), &train_type, plan->train));
    for (int i = 0; i < plan->catalog.plugin_count; i++)
        good &= add_literal(plugins, NULL, plan->catalog.plugins[i].path);
    cJSON *processes = plan->placed ? cJSON_AddObjectToObject(root, "processes") : NULL;
    for (int i = 0; plan->placed && i < plan->node_count; i++)
        good &= add(processes, plan->nodes[i].name, plan->nodes[i].process);
    char *text = good ? cJSON_PrintUnformatted(root) : NULL;
    cJSON_Delete(root);
    if (!text)
        loom_fail(error, "out of memory");
    return text;
}
