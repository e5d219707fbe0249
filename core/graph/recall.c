#include "graph/recall.h"

#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"
#include "graph/options.h"

static bool is_path(const LoomOption *option)
{
    return option->type == LOOM_OPTION_INPUT || option->type == LOOM_OPTION_OUTPUT;
}

static bool add_node(cJSON *nodes, const DraftNode *node)
{
    cJSON *object = cJSON_AddObjectToObject(nodes, node->name);
    bool added = cJSON_AddStringToObject(object, "type", node->type->name);
    for (int i = 0; added && i < option_count(node->type); i++)
        if (node->values[i].text && !is_path(&node->type->options[i]))
            added =
                cJSON_AddStringToObject(object, node->type->options[i].name, node->values[i].text);
    return added;
}

bool recall_record(const Draft *draft, LoomError *error)
{
    cJSON *nodes = cJSON_CreateObject();
    bool whole = nodes;
    for (int i = 0; whole && i < draft->node_count; i++)
        whole = !draft->nodes[i].recorded || add_node(nodes, &draft->nodes[i]);
    if (whole && nodes->child) {
        char *text = cJSON_PrintUnformatted(nodes);
        draft->plan->recorded = text ? arena_printf(&draft->plan->arena, error, "%s", text) : NULL;
        whole = draft->plan->recorded;
        free(text);
    }
    cJSON_Delete(nodes);
    return whole || loom_fail(error, "out of memory");
}

cJSON *recall_read(const char *weights)
{
    LoomError ignored;
    Safetensors *file = safetensors_open(weights, &ignored);
    const char *text = file ? safetensors_metadata(file, RECALL_KEY) : NULL;
    cJSON *recalled = text ? source_parse(weights, text, strlen(text), &ignored) : NULL;
    safetensors_close(file);
    return recalled;
}

const char *recall_type(const cJSON *recalled, const char *name)
{
    const cJSON *node = cJSON_GetObjectItemCaseSensitive(recalled, name);
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(node, "type"));
}

/* The first option that the weights have and the node lacks, unless it has a new one instead. */
static const cJSON *find_forgotten(const cJSON *trained, const DraftNode *node)
{
    const cJSON *forgotten = NULL;
    for (int i = option_count(node->type); i-- > 0;) {
        const LoomOption *option = &node->type->options[i];
        const cJSON *had = cJSON_GetObjectItemCaseSensitive(trained, option->name);
        bool given = node->values[i].text || node->values[i].pending;
        if (given && !had && !is_path(option) && option->type != LOOM_OPTION_TEXT)
            return NULL;
        if (!given && cJSON_IsString(had) && !option->recorded)
            forgotten = had;
    }
    return forgotten;
}

bool recall_check(const Draft *draft, LoomError *error)
{
    for (const DraftNode *node = draft->nodes; node < draft->nodes + draft->node_count; node++) {
        const char *type = node->recorded ? recall_type(draft->recalled, node->name) : NULL;
        if (!type || strcmp(type, node->type->name) != 0)
            continue;
        const cJSON *forgotten =
            find_forgotten(cJSON_GetObjectItemCaseSensitive(draft->recalled, node->name), node);
        if (forgotten)
            return loom_fail(error,
                             "the weights were trained with %s.%s=%.300s; where %s is named again, "
                             "give that too, or another value",
                             node->name, forgotten->string, forgotten->valuestring, type);
    }
    return true;
}

bool recall_options(const cJSON *recalled, DraftNode *node, LoomError *error)
{
    const cJSON *options = cJSON_GetObjectItemCaseSensitive(recalled, node->name);
    for (int i = 0; i < option_count(node->type); i++) {
        const LoomOption *option = &node->type->options[i];
        if (is_path(option))
            return PLACE_FAIL(node->place, error,
                              "the weights were trained with %s here, and cannot choose its %s: "
                              "name that type, and give its options again",
                              node->type->name, option->name);
        const char *text =
            cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(options, option->name));
        if (text && strlen(text) > PLAN_MAX_TEXT)
            return PLACE_FAIL(node->place, error, "the weights' %s is too long", option->name);
        node->values[i] = (Value){.text = text, .place.label = "the weights"};
    }
    return true;
}
