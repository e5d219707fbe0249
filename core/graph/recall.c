#include "graph/recall.h"

#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"
#include "graph/options.h"

static cJSON *member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static bool is_filter(const LoomNodeType *type)
{
    return port_count(type->inputs) == 1 && port_count(type->outputs) == 1 &&
           type->inputs->kinds == LOOM_EVENTS && type->outputs->kinds == LOOM_EVENTS &&
           !(type->traits & LOOM_CUTS_WINDOWS);
}

bool is_subsampler(const LoomNodeType *type)
{
    return is_filter(type) && option_index(type, "keep") >= 0 &&
           option_index(type, "max_rate") >= 0;
}

/* ---- Recording ---- */

static bool is_kept(const LoomOption *option)
{
    return option_is_stored(option) && !option_is_path(option);
}

static bool add_given(cJSON *nodes, const DraftNode *node)
{
    cJSON *object = cJSON_AddObjectToObject(nodes, node->name);
    bool added = cJSON_AddStringToObject(object, "type", node->type->name);
    for (int i = 0; added && i < option_count(node->type); i++)
        if (node->values[i].text && is_kept(&node->type->options[i]))
            added =
                cJSON_AddStringToObject(object, node->type->options[i].name, node->values[i].text);
    return added;
}

static bool add_to_model(cJSON *model, const DraftNode *node)
{
    cJSON *object = cJSON_AddObjectToObject(model, node->name), *replaced = NULL;
    bool added = cJSON_AddStringToObject(object, "type", node->type->name) &&
                 (!is_filter(node->type) || cJSON_AddTrueToObject(object, "filter"));
    for (int i = 0; added && i < option_count(node->type); i++) {
        const char *texts[] = {node->values[i].replaces, node->values[i].text};
        if (!texts[0] || !is_kept(&node->type->options[i]) || !port_count(node->type->inputs))
            continue;
        replaced = replaced ? replaced : cJSON_AddObjectToObject(object, "replaced");
        added = replaced && cJSON_AddItemToObject(replaced, node->type->options[i].name,
                                                  cJSON_CreateStringArray(texts, 2));
    }
    return added;
}

/* Leaves `text` NULL for an empty object. */
static bool keep_text(Plan *plan, const cJSON *object, const char **text, LoomError *error)
{
    char *printed = object->child ? cJSON_PrintUnformatted(object) : NULL;
    *text = printed ? arena_printf(&plan->arena, error, "%s", printed) : NULL;
    free(printed);
    return *text || !object->child;
}

bool recall_record(const Draft *draft, const int *order, LoomError *error)
{
    if (!draft->train.type)
        return true;
    bool feeds_loss[PLAN_MAX_NODES] = {0};
    for (int place = draft->node_count; place-- > 0;) {
        const DraftNode *node = &draft->nodes[order[place]];
        for (int port = 0; port < port_count(node->type->inputs); port++)
            if (node->input_edges[port] != PLAN_LOOSE)
                feeds_loss[draft->edges[node->input_edges[port]].from] |=
                    feeds_loss[order[place]] || node->type->traits & LOOM_LOSS;
    }
    cJSON *nodes = cJSON_CreateObject(), *model = cJSON_CreateObject();
    bool whole = nodes && model;
    for (int i = 0; whole && i < draft->node_count; i++) {
        const DraftNode *node = &draft->nodes[i];
        bool binds = feeds_loss[i] && !(node->type->traits & LOOM_AUGMENTS);
        whole =
            (!binds || add_to_model(model, node)) &&
            (!(node->recorded || (binds && is_subsampler(node->type))) || add_given(nodes, node));
    }
    Plan *plan = draft->plan;
    whole = whole && keep_text(plan, nodes, &plan->recorded, error) &&
            keep_text(plan, model, &plan->model, error);
    cJSON_Delete(nodes);
    cJSON_Delete(model);
    return whole || loom_fail(error, "out of memory");
}

/* ---- Recalling ---- */

cJSON *recall_read(const char *weights)
{
    static const char *const keys[] = {RECALL_KEY, RECALL_MODEL_KEY, NULL};
    LoomError ignored;
    Safetensors *file = safetensors_open(weights, &ignored);
    cJSON *recalled = cJSON_CreateObject();
    for (const char *const *key = keys; file && recalled && *key; key++) {
        const char *text = safetensors_metadata(file, *key);
        cJSON *parsed = text ? source_parse(weights, text, strlen(text), &ignored) : NULL;
        if (!cJSON_IsObject(parsed) || !cJSON_AddItemToObject(recalled, *key, parsed))
            cJSON_Delete(parsed);
    }
    safetensors_close(file);
    return recalled;
}

static cJSON *entry_of(const cJSON *recalled, const char *key, const char *name)
{
    return member(member(recalled, key), name);
}

static bool has_type(const cJSON *entry, const LoomNodeType *type)
{
    const char *name = cJSON_GetStringValue(member(entry, "type"));
    return name && strcmp(name, type->name) == 0;
}

const char *recall_type(const cJSON *recalled, const char *name)
{
    return cJSON_GetStringValue(member(entry_of(recalled, RECALL_KEY, name), "type"));
}

bool recall_has_node(const cJSON *recalled, const char *name, const LoomNodeType *type)
{
    return has_type(entry_of(recalled, RECALL_MODEL_KEY, name), type);
}

void recall_offer_place(cJSON *recalled, const char *name)
{
    cJSON_DeleteItemFromObjectCaseSensitive(entry_of(recalled, RECALL_MODEL_KEY, name), "filter");
}

void recall_settings(Draft *draft)
{
    for (DraftNode *node = draft->nodes; node < draft->nodes + draft->node_count; node++) {
        const cJSON *entry = entry_of(draft->recalled, RECALL_MODEL_KEY, node->name);
        for (int i = 0; has_type(entry, node->type) && i < option_count(node->type); i++) {
            const LoomOption *option = &node->type->options[i];
            const cJSON *texts = member(member(entry, "replaced"), option->name);
            const char *before = cJSON_GetStringValue(cJSON_GetArrayItem(texts, 0));
            const char *after = cJSON_GetStringValue(cJSON_GetArrayItem(texts, 1));
            if (before && after && strlen(after) <= PLAN_MAX_TEXT && is_kept(option) &&
                port_count(node->type->inputs) && value_is_literal(node->values[i]) &&
                strcmp(before, node->values[i].text) == 0)
                node->values[i] = (Value){after, .place.label = "the weights", .replaces = before};
        }
    }
}

/* The first option that the weights have and the node lacks, unless it has a new one instead. */
static const cJSON *find_forgotten(const cJSON *trained, const DraftNode *node)
{
    const cJSON *forgotten = NULL;
    for (int i = option_count(node->type); i-- > 0;) {
        const LoomOption *option = &node->type->options[i];
        const cJSON *had = member(trained, option->name);
        bool given = node->values[i].text || node->values[i].pending;
        if (given && !had && is_kept(option) && option->type != LOOM_OPTION_TEXT)
            return NULL;
        if (!given && cJSON_IsString(had) && !option->recorded)
            forgotten = had;
    }
    return forgotten;
}

static bool check_given(const Draft *draft, const DraftNode *node, LoomError *error)
{
    const cJSON *trained = entry_of(draft->recalled, RECALL_KEY, node->name);
    const cJSON *forgotten = has_type(trained, node->type) ? find_forgotten(trained, node) : NULL;
    return !forgotten ||
           loom_fail(error,
                     "the weights were trained with %s.%s=%.300s; where %s is named again, give "
                     "that too, or another value",
                     node->name, forgotten->string, forgotten->valuestring, node->type->name);
}

bool recall_check(Draft *draft, LoomError *error)
{
    const cJSON *model = member(draft->recalled, RECALL_MODEL_KEY);
    bool own_filter = false;
    for (const DraftNode *node = draft->nodes; node < draft->nodes + draft->node_count; node++) {
        own_filter |= is_filter(node->type) && !member(model, node->name);
        if (!check_given(draft, node, error))
            return false;
    }
    for (const cJSON *entry = model ? model->child : NULL; entry; entry = entry->next) {
        const char *type = cJSON_GetStringValue(member(entry, "type"));
        if (type && member(entry, "filter") && !own_filter && !draft->train.type &&
            !draft_find_node(draft, entry->string))
            return loom_fail(error,
                             "the weights were trained behind the node %.63s, of type %.63s, and "
                             "this graph has none in its place; add one, or to run without it, "
                             "\"%.63s\": {\"type\": \"none\", \"recorded\": true}",
                             entry->string, type, entry->string);
    }
    return true;
}

bool recall_options(const cJSON *recalled, DraftNode *node, LoomError *error)
{
    const cJSON *options = entry_of(recalled, RECALL_KEY, node->name);
    for (int i = 0; i < option_count(node->type); i++) {
        const LoomOption *option = &node->type->options[i];
        if (option_is_path(option))
            return PLACE_FAIL(node->place, error,
                              "the weights were trained with %s here, and cannot choose its %s: "
                              "name that type, and give its options again",
                              node->type->name, option->name);
        const char *text = cJSON_GetStringValue(member(options, option->name));
        if (text && strlen(text) > PLAN_MAX_TEXT)
            return PLACE_FAIL(node->place, error, "the weights' %s is too long", option->name);
        node->values[i] = (Value){.text = text, .place.label = "the weights"};
    }
    return true;
}
