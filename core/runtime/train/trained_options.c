#include "runtime/train/trained_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fingerprint.h"
#include "graph/options.h"
#include "graph/recall.h"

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
static const cJSON *find_trained(const Training *training, const PlanNode *node)
{
    const cJSON *model = training->stored.model, *found = NULL;
    for (const cJSON *entry = model ? model->child : NULL; entry; entry = entry->next)
        if (strcmp(entry->string, node->origin) == 0)
            return entry;
    for (const cJSON *entry = model ? model->child : NULL; entry; entry = entry->next) {
        if (strcmp(type_of(entry), node->type->name) != 0 ||
            has_node(training->plan, entry->string))
            continue;
        if (found)
            return NULL;
        found = entry;
    }
    return found;
}

static const char *trained_text(const Training *training, const PlanNode *node, const char *name)
{
    const cJSON *trained = find_trained(training, node);
    char key[WIRE_NAME_BYTES];
    snprintf(key, sizeof key, "%s.%s", trained ? trained->string : node->origin, name);
    return training->stored.weights ? safetensors_metadata(training->stored.weights, key) : NULL;
}

static bool binds(const Training *training, const PlanNode *node, const LoomOption *option)
{
    return option->recorded ||
           (option_is_stored(option) && node->input_count && !is_subsampler(node->type) &&
            strcmp(type_of(find_trained(training, node)), node->type->name) == 0);
}

/* Gives an option that has no value the one that the weights have for `owner`'s of that name. */
static bool option_recall(const NodeOptions *options, int row, const PlanNode *owner,
                          LoomError *error)
{
    const Training *training = options->training;
    const LoomOption *option = &options->plan->type->options[row];
    const LoomOption *owned = &owner->type->options[option_index(owner->type, option->name)];
    const char *text =
        binds(training, owner, owned) ? trained_text(training, owner, option->name) : NULL;
    if (options->values[row] || !text || !*text)
        return true;
    /* A node may take a default for its cue to look at the tensors. */
    if (!owned->recorded && option->fallback && strcmp(text, option->fallback) == 0)
        return true;
    options->values[row] = text;
    return option_parse(option, text, NULL, error) ||
           loom_fail_in(error, "%s: %s.%s", safetensors_path(training->stored.weights),
                        owner->origin, option->name);
}

/* The first node behind this one that would cut the stream, if this one did not; or NULL. */
static const PlanNode *next_cutter(const Plan *plan, int first)
{
    bool behind[PLAN_MAX_NODES] = {0};
    behind[first] = true;
    for (int node = first; node < plan->node_count; node++) {
        if (node > first && behind[node] && plan->nodes[node].type->traits & LOOM_CUTS_WINDOWS)
            return &plan->nodes[node];
        for (int i = 0; behind[node] && i < plan->edge_count; i++)
            behind[plan->edges[i].to] |= plan->edges[i].from == node;
    }
    return NULL;
}

/* Unless told otherwise, a node that cuts windows for another does so as that one would. */
static bool inherit_option(const NodeOptions *options, const char *name, LoomError *error)
{
    const LoomNodeType *type = options->plan->type;
    int row = type->traits & LOOM_CUTS_WINDOWS ? option_index(type, name) : -1;
    const Plan *plan = options->training->plan;
    const PlanNode *next = row < 0 ? NULL : next_cutter(plan, (int)(options->plan - plan->nodes));
    int next_row = next ? option_index(next->type, name) : -1;
    if (next_row < 0 || options->values[row])
        return true;
    options->values[row] = next->values[next_row];
    return option_recall(options, row, next, error);
}

/* The plan lets a recorded option go without a value only because weights were given. */
static bool check_recalled(const NodeOptions *options, int row, LoomError *error)
{
    const LoomOption *option = &options->plan->type->options[row];
    const Safetensors *weights = options->training->stored.weights;
    return options->values[row] || option->fallback || !weights ||
           loom_fail(error,
                     "%.600s is for another model or graph: it has no node %s, and so does not "
                     "give that node's option \"%s\"",
                     safetensors_path(weights), options->plan->origin, option->name);
}

bool node_options_set(NodeOptions *options, Arena *arena, LoomError *error)
{
    const LoomNodeType *type = options->plan->type;
    int count = option_count(type);
    options->state = arena_alloc(arena, type->state_size, error);
    options->values = arena_alloc(arena, (size_t)count * sizeof *options->values, error);
    if (!options->state || !options->values)
        return false;
    for (int row = 0; row < count; row++) {
        options->values[row] = options->plan->values[row];
        if (!option_recall(options, row, options->plan, error) ||
            !check_recalled(options, row, error))
            return false;
    }
    return inherit_option(options, "window", error) && inherit_option(options, "forget", error) &&
           options_apply(type, options->values, options->state, error);
}

const char *node_options_trained(const NodeOptions *options, const char *name)
{
    const Stored *stored = &options->training->stored;
    bool own = !strchr(name, '.');
    char key[WIRE_NAME_BYTES];
    snprintf(key, sizeof key, "%s%s%s", own ? options->plan->origin : "", own ? "." : "", name);
    const char *text = stored->checkpoint ? safetensors_metadata(stored->checkpoint, key) : NULL;
    if (!text && stored->weights)
        text = own ? trained_text(options->training, options->plan, name)
                   : safetensors_metadata(stored->weights, key);
    return text;
}

bool node_options_record(const NodeOptions *options, const char *name, const char *text,
                         LoomError *error)
{
    if (!options->training->settings.steps)
        return true;
    bool own = !strchr(name, '.');
    char *record;
    if (asprintf(&record, "%s%s%s=%s", own ? options->plan->name : "", own ? "." : "", name, text) <
        0)
        return loom_fail(error, "out of memory");
    reporter_say(options->reporter, WIRE_RECORDED, record);
    free(record);
    return true;
}

/* Empty where the field holds nothing that the option would take. */
static const char *resolved(const NodeOptions *options, const LoomOption *option,
                            char room[OPTION_TEXT_BYTES])
{
    const char *value = option_format(option, options->state, room);
    return option_parse(option, value, NULL, &(LoomError){0}) ? value : "";
}

/* A description or a script may move, but not change. A source answers for its own data. */
static bool record_contents(const NodeOptions *options, const LoomOption *option, const char *path,
                            LoomError *error)
{
    uint64_t fingerprint = 0;
    if (option->type != LOOM_OPTION_INPUT || option->unbound || !options->plan->input_count)
        return true;
    bool is_file = fingerprint_file(path, &fingerprint, &(LoomError){0});
    char name[WIRE_NAME_BYTES];
    snprintf(name, sizeof name, "%s" STORED_CONTENTS, option->name);
    return node_options_record(options, name, is_file ? fingerprint_text(fingerprint).text : "",
                               error);
}

static bool record_options(const NodeOptions *options, LoomError *error)
{
    const LoomNodeType *type = options->plan->type;
    for (int row = 0; row < option_count(type); row++) {
        const LoomOption *option = &type->options[row];
        char room[OPTION_TEXT_BYTES];
        const char *value = resolved(options, option, room);
        if (!record_contents(options, option, value, error) ||
            (option_is_stored(option) && !is_subsampler(type) &&
             !node_options_record(options, option->name, value, error)))
            return false;
    }
    return true;
}

static void warn_of_departures(const NodeOptions *options)
{
    const PlanNode *plan = options->plan;
    const cJSON *entry = find_trained(options->training, plan);
    if (entry && strcmp(type_of(entry), plan->type->name) != 0 && !is_subsampler(plan->type))
        reporter_warn(options->reporter,
                      "the weights were trained with %.63s here, and run with %s", type_of(entry),
                      plan->type->name);
    for (int row = 0; row < option_count(plan->type); row++) {
        const LoomOption *option = &plan->type->options[row];
        const char *trained = trained_text(options->training, plan, option->name);
        /* Names and paths say nothing of what is computed. */
        if (!trained || option->type >= LOOM_OPTION_TEXT || !binds(options->training, plan, option))
            continue;
        char room[OPTION_TEXT_BYTES];
        const char *value = resolved(options, option, room);
        if (strcmp(value, trained) != 0)
            reporter_warn(options->reporter,
                          "the weights were trained with %s=%.100s, and run with %s", option->name,
                          *trained ? trained : "none", *value ? value : "none");
    }
}

bool node_options_settle(const NodeOptions *options, LoomError *error)
{
    if (options->training->settings.steps)
        return record_options(options, error);
    if (options->plan->input_count && !options->plan->replica)
        warn_of_departures(options);
    return true;
}
