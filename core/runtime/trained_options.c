#include "runtime/trained_options.h"

#include <stdio.h>
#include <string.h>

#include "base/fingerprint.h"
#include "graph/options.h"
#include "graph/recall.h"
#include "runtime/actor.h"

static const char *type_of(const cJSON *entry)
{
    const char *type = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "type"));
    return type ? type : "";
}

static bool has_node(const Plan *plan, const char *name)
{
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        if (strcmp(node->origin, name) == 0)
            return true;
    return false;
}

/* The trained model's node of this name, else its only one of this type that the graph lacks. */
static const cJSON *find_trained(const Host *host, const PlanNode *node)
{
    const cJSON *model = host->stored.model, *found = NULL;
    for (const cJSON *entry = model ? model->child : NULL; entry; entry = entry->next)
        if (strcmp(entry->string, node->origin) == 0)
            return entry;
    for (const cJSON *entry = model ? model->child : NULL; entry; entry = entry->next) {
        if (strcmp(type_of(entry), node->type->name) != 0 || has_node(host->plan, entry->string))
            continue;
        if (found)
            return NULL;
        found = entry;
    }
    return found;
}

static const char *trained_text(const Host *host, const PlanNode *node, const char *name)
{
    const cJSON *trained = find_trained(host, node);
    char key[WIRE_NAME_BYTES];
    snprintf(key, sizeof key, "%s.%s", trained ? trained->string : node->origin, name);
    return host->stored.weights ? safetensors_metadata(host->stored.weights, key) : NULL;
}

static bool binds(const Host *host, const PlanNode *node, const LoomOption *option)
{
    return option->recorded ||
           (option_is_stored(option) && node->input_count && !is_subsampler(node->type) &&
            strcmp(type_of(find_trained(host, node)), node->type->name) == 0);
}

bool option_recall(LoomNode *node, int row, const PlanNode *owner, LoomError *error)
{
    const Host *host = node->host;
    const LoomOption *option = &node->plan->type->options[row];
    const LoomOption *owned = &owner->type->options[option_index(owner->type, option->name)];
    const char *text = binds(host, owner, owned) ? trained_text(host, owner, option->name) : NULL;
    if (node->values[row] || !text || !*text)
        return true;
    /* A node may take a default for its cue to look at the tensors. */
    if (!owned->recorded && option->fallback && strcmp(text, option->fallback) == 0)
        return true;
    node->values[row] = text;
    return option_parse(option, text, NULL, error) ||
           loom_fail_in(error, "%s: %s.%s", safetensors_path(host->stored.weights), owner->origin,
                        option->name);
}

const char *loom_trained(const LoomNode *node, const char *name)
{
    const Stored *stored = &node->host->stored;
    bool own = !strchr(name, '.');
    char key[WIRE_NAME_BYTES];
    snprintf(key, sizeof key, "%s%s%s", own ? node->plan->origin : "", own ? "." : "", name);
    const char *text = stored->checkpoint ? safetensors_metadata(stored->checkpoint, key) : NULL;
    if (!text && stored->weights)
        text = own ? trained_text(node->host, node->plan, name)
                   : safetensors_metadata(stored->weights, key);
    return text;
}

bool loom_record(LoomNode *node, const char *name, const char *text, LoomError *error)
{
    if (!node->round.steps)
        return true;
    bool own = !strchr(name, '.');
    const char *record = arena_printf(&node->arena, error, "%s%s%s=%s", own ? node->plan->name : "",
                                      own ? "." : "", name, text);
    if (record)
        reporter_say(&node->reporter, WIRE_RECORDED, record);
    return record;
}

/* Empty where the field holds nothing that the option would take. */
static const char *resolved(const LoomNode *node, const LoomOption *option,
                            char room[OPTION_TEXT_BYTES])
{
    const char *value = option_format(option, node->state, room);
    return option_parse(option, value, NULL, &(LoomError){0}) ? value : "";
}

/* A description or a script may move, but not change. A source answers for its own data. */
static bool record_contents(LoomNode *node, const LoomOption *option, const char *path,
                            LoomError *error)
{
    uint64_t fingerprint = 0;
    if (option->type != LOOM_OPTION_INPUT || option->unbound || !node->plan->input_count)
        return true;
    bool is_file = fingerprint_file(path, &fingerprint, &(LoomError){0});
    char name[WIRE_NAME_BYTES];
    snprintf(name, sizeof name, "%s" STORED_CONTENTS, option->name);
    return loom_record(node, name, is_file ? fingerprint_text(fingerprint).text : "", error);
}

static bool record_options(LoomNode *node, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    for (int row = 0; row < option_count(type); row++) {
        const LoomOption *option = &type->options[row];
        char room[OPTION_TEXT_BYTES];
        const char *value = resolved(node, option, room);
        if (!record_contents(node, option, value, error) ||
            (option_is_stored(option) && !is_subsampler(type) &&
             !loom_record(node, option->name, value, error)))
            return false;
    }
    return true;
}

static void warn_of_departures(LoomNode *node)
{
    const PlanNode *plan = node->plan;
    const cJSON *entry = find_trained(node->host, plan);
    if (entry && strcmp(type_of(entry), plan->type->name) != 0 && !is_subsampler(plan->type))
        loom_warn(node, "the weights were trained with %.63s here, and run with %s", type_of(entry),
                  plan->type->name);
    for (int row = 0; row < option_count(plan->type); row++) {
        const LoomOption *option = &plan->type->options[row];
        const char *trained = trained_text(node->host, plan, option->name);
        /* Names and paths say nothing of what is computed. */
        if (!trained || option->type >= LOOM_OPTION_TEXT || !binds(node->host, plan, option))
            continue;
        char room[OPTION_TEXT_BYTES];
        const char *value = resolved(node, option, room);
        if (strcmp(value, trained) != 0)
            loom_warn(node, "the weights were trained with %s=%.100s, and run with %s",
                      option->name, *trained ? trained : "none", *value ? value : "none");
    }
}

bool options_settle(LoomNode *node, LoomError *error)
{
    if (node->round.steps)
        return record_options(node, error);
    if (node->plan->input_count && !node->plan->replica)
        warn_of_departures(node);
    return true;
}
