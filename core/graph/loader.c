#include "graph/loader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shipped.h"
#include "graph/nearest.h"
#include "graph/options.h"
#include "graph/recall.h"

enum {
    MAX_INCLUDE_DEPTH = 16,
    MAX_MEMBERS = 2 * PLAN_MAX_NODES, /* nodes and includes, with those that are left out */
};

/* For what shapes the graph, and so cannot wait for a parameter. It may still be left unset. */
static bool expand_now(const Scope *scope, Place place, const char **text, LoomError *error)
{
    Value value;
    if (!place_expect(place, cJSON_String, "text", error) ||
        !parameters_expand(&scope->parameters, place, &value, error))
        return false;
    *text = value.text;
    return !value.pending || PLACE_FAIL(place, error, "%s needs a value", value.text);
}

static const char *expand_required(const Scope *scope, Place place, LoomError *error)
{
    const char *text = NULL;
    if (!expand_now(scope, place, &text, error))
        return NULL;
    if (!text) {
        loom_fail(error, "%s needs a value", place.item->valuestring);
        place_blame(place, error);
    }
    return text;
}

/* Parts, plugins and scripts lie beside the file that names them. */
static const char *expand_path(const Scope *scope, Place place, LoomError *error)
{
    const char *path = expand_required(scope, place, error);
    return path ? place_beside(place, path, &scope->draft->arena, error) : NULL;
}

/* A user's graph may lie anywhere and still include the parts that come with evloom. */
static const char *find_part(const Scope *scope, Place place, LoomError *error)
{
    const char *path = expand_path(scope, place, error);
    const char *name = path ? expand_required(scope, place, error) : NULL;
    const Scope *outermost = scope;
    while (outermost->outer)
        outermost = outermost->outer;
    if (!name)
        return NULL;
    path = shipped_unless_copied(SHELF_GRAPHS, path, name, scope->file.label, outermost->file.label,
                                 &scope->draft->arena);
    /* One that a parameter names may also lie in the working directory. */
    bool given = strstr(place.item->valuestring, "${");
    return path && given && access(path, F_OK) != 0 ? name : path;
}

static bool read_process(const Scope *scope, Place node, const char **process, LoomError *error)
{
    Place place = place_member(node, "process");
    if (!expand_now(scope, place, process, error))
        return false;
    if (*process)
        return !**process || check_name(*process, place, error);
    *process = scope->process;
    return true;
}

/* `stage` begins as the name of the node or include at this place. */
static bool read_replicas(const Scope *scope, Place node, Value *replicas, const char **stage,
                          LoomError *error)
{
    if (!parameters_expand(&scope->parameters, place_member(node, "replicas"), replicas, error))
        return false;
    if (!replicas->text && scope->replicas.text) {
        *replicas = scope->replicas;
        *stage = scope->stage;
    }
    return true;
}

static bool fail_unknown_key(const LoomNodeType *type, Place key, bool of_node, LoomError *error)
{
    Nearest nearest = {.wanted = key.item->string};
    for (int i = 0; i < option_count(type); i++)
        nearest_offer(&nearest, type->options[i].name);
    for (const char *const *name = node_keys; of_node && *name; name++)
        nearest_offer(&nearest, *name);
    nearest_fail(&nearest, error, "%s has no option \"%s\"", type->name, nearest.wanted);
    return place_blame(key, error);
}

/* Without a node, since it is left out, only the spelling is checked. */
static bool load_options(const Scope *scope, Place place, const LoomNodeType *type, DraftNode *node,
                         LoomError *error)
{
    bool of_node = node != &scope->draft->train;
    Parameters parameters = scope->parameters;
    parameters.muted = !node;
    FOR_MEMBERS (key, place) {
        const char *name = key.item->string;
        if (of_node && is_node_key(name))
            continue;
        int row = option_index(type, name);
        if (row < 0)
            return fail_unknown_key(type, key, of_node, error);
        const char *written = cJSON_GetStringValue(key.item);
        bool beside = type->options[row].beside && written && *written && !strstr(written, "${");
        Value value;
        if (!parameters_expand(&parameters, key, &value, error) ||
            (beside && !(value.text = expand_path(scope, key, error))) ||
            (node && !draft_set_option(node, name, value, error)))
            return false;
    }
    return true;
}

static bool fail_no_type(Place place, LoomError *error)
{
    FOR_MEMBERS (key, place) {
        Nearest nearest = {.wanted = key.item->string};
        nearest_offer(&nearest, "type");
        nearest_offer(&nearest, "include");
        if (nearest.best[0]) {
            nearest_fail(&nearest, error, "unknown key \"%s\"", nearest.wanted);
            return place_blame(key, error);
        }
    }
    return PLACE_FAIL(place, error, "a node needs a \"type\" or an \"include\"");
}

/* An option of a node that is left out for want of a type would go unnoticed. */
static bool check_no_options(const Scope *scope, Place place, LoomError *error)
{
    FOR_MEMBERS (key, place) {
        Value value = {0};
        if (!is_node_key(key.item->string) &&
            !parameters_expand(&scope->parameters, key, &value, error))
            return false;
        if (value.text && strstr(place_text(key, error), "${"))
            return PLACE_FAIL(value.setting ? (Place){.label = value.setting} : key, error,
                              "this has no use unless %s has a value",
                              place_member(place, "type").item->valuestring);
    }
    return true;
}

/* A recorded node's type is the caller's, else the weights', else its default; else NULL.
 * The caller's "none" passes over the weights'. */
static bool find_recorded_type(const Scope *scope, Place place, const char *name, const char **type,
                               bool *recalled, LoomError *error)
{
    if (!expand_now(scope, place_member(place, "type"), type, error))
        return false;
    *recalled = !*type && (*type = recall_type(scope->draft->recalled, name));
    if (*type && strcmp(*type, "none") == 0)
        *type = NULL;
    if (!*type && !expand_now(scope, place_member(place, "default_type"), type, error))
        return false;
    return *type || check_no_options(scope, place, error);
}

/* The setting that chooses among a graph's models is the likeliest cause. */
static void warn_of_other_model(const Scope *scope, Place place, const char *name)
{
    Place when = place_member(place, "when");
    const cJSON *test = (when.item ? when : place_member(place, "unless")).item->child;
    const Parameter *parameter = test ? parameters_find(&scope->parameters, test->string) : NULL;
    if (parameter)
        draft_warn(scope->draft,
                   "the weights were trained with the node %s, which %s=%.100s leaves out; give "
                   "%s as in their training",
                   name, parameter->name, parameter->value.text ? parameter->value.text : "",
                   parameter->name);
}

static bool load_node(const Scope *scope, Place place, Member *member, LoomError *error)
{
    Draft *draft = scope->draft;
    Place type_place = place_member(place, "type");
    if (!type_place.item)
        return fail_no_type(place, error);
    const char *name =
        arena_printf(&draft->arena, error, "%s%s", scope->prefix, place.item->string);
    Place mark = place_member(place, "recorded");
    bool recorded = cJSON_IsTrue(mark.item), recalled = false;
    const char *type_name = NULL;
    if (mark.item && !cJSON_IsBool(mark.item))
        return PLACE_FAIL(mark, error, "expected true or false");
    if (name && recorded)
        recall_offer_place(draft->recalled, name);
    if (member->left_out && cJSON_IsString(type_place.item) &&
        strchr(type_place.item->valuestring, '$'))
        return true;
    if (!name || !(recorded ? find_recorded_type(scope, place, name, &type_name, &recalled, error)
                            : (type_name = expand_required(scope, type_place, error)) != NULL))
        return false;
    if (!type_name)
        return member->left_out = true;
    const LoomNodeType *type = catalog_find(&draft->plan->catalog, type_name, error);
    if (!type)
        return (recalled && loom_fail_in(error, "the weights' %s", name)) ||
               place_blame(type_place, error);
    if (member->left_out && !recorded && recall_has_node(draft->recalled, name, type))
        warn_of_other_model(scope, place, name);
    if (member->left_out)
        return load_options(scope, place, type, NULL, error);
    DraftNode *node = draft_add_node(draft, name, type, place, error);
    if (!node || (recalled && !recall_options(draft->recalled, node, error)))
        return false;
    node->recorded = recorded;
    member->block = block_of_node(draft, node);
    member->block.name = place.item->string;
    return read_process(scope, place, &node->process, error) &&
           read_replicas(scope, place, &node->replicas, &node->stage, error) &&
           load_options(scope, place, type, node, error);
}

Scope *loader_open_json(Loader *loader, const char *label, cJSON *root, LoomError *error)
{
    static const char *const keys[] = {"$schema", "about",  "parameters", "plugins", "weights",
                                       "seed",    "train",  "nodes",      "edges",   "inputs",
                                       "outputs", "unused", "picojoules", NULL};
    if (!root)
        return NULL;
    cJSON_AddItemToArray(loader->documents, root);
    Draft *draft = loader->draft;
    Scope *scope = arena_alloc(&draft->arena, sizeof *scope, error);
    if (!scope)
        return NULL;
    *scope = (Scope){.draft = draft,
                     .file = {label, root, root},
                     .prefix = "",
                     .process = "",
                     .parameters = {.arena = &draft->arena, .budget = &loader->value_budget}};
    bool good =
        place_expect_keys(scope->file, keys, error) &&
        place_expect(place_member(scope->file, "about"), cJSON_String, "text", error) &&
        parameters_declare(&scope->parameters, place_member(scope->file, "parameters"), error);
    return good ? scope : NULL;
}

Scope *loader_open_file(Loader *loader, const char *path, Place named_at, LoomError *error)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    Scope *scope =
        loader_open_json(loader, path, source_read(path, &loader->file_budget, error), error);
    if (!scope && !found && named_at.item)
        place_blame(named_at, error);
    if (!scope || !draft_use_file(loader->draft, path, false, named_at, error))
        return NULL;
    scope->status = status;
    return scope;
}

static bool check_nesting(const Scope *part, Place place, LoomError *error)
{
    int depth = 0;
    for (const Scope *outer = part->outer; outer; outer = outer->outer, depth++) {
        if (outer->status.st_dev != part->status.st_dev ||
            outer->status.st_ino != part->status.st_ino)
            continue;
        loom_fail(error, "%s", part->file.label);
        for (const Scope *link = part->outer; link != outer->outer; link = link->outer) {
            LoomError rest = *error;
            loom_fail(error, "%s includes %s", link->file.label, rest.text);
        }
        loom_fail_in(error, "an include loop");
        return place_blame(place, error);
    }
    return depth <= MAX_INCLUDE_DEPTH ||
           PLACE_FAIL(place, error, "includes are nested more than %d deep", MAX_INCLUDE_DEPTH);
}

static bool pass_parameters(const Scope *scope, Place with, Scope *part, LoomError *error)
{
    if (!place_expect(with, cJSON_Object, "{\"PARAMETER\": VALUE, ...}", error))
        return false;
    FOR_MEMBERS (key, with) {
        Value value;
        if (!parameters_expand(&scope->parameters, key, &value, error) ||
            !parameters_give(&part->parameters, key.item->string, value, error))
            return false;
    }
    return true;
}

static bool load_include(Loader *loader, const Scope *scope, Place place, Member *member,
                         LoomError *error)
{
    static const char *const keys[] = {"include",  "with", "prefix", "about", "process",
                                       "replicas", "when", "unless", NULL};
    if (!place_expect_keys(place, keys, error))
        return false;
    if (member->left_out)
        return true;
    Place include = place_member(place, "include");
    const char *path = find_part(scope, include, error);
    Scope *part = path ? loader_open_file(loader, path, include, error) : NULL;
    const char *prefix = NULL;
    if (!part || !expand_now(scope, place_member(place, "prefix"), &prefix, error))
        return false;
    member->part = part;
    part->outer = scope;
    part->prefix =
        arena_printf(&loader->draft->arena, error, "%s%s", scope->prefix, prefix ? prefix : "");
    part->stage =
        arena_printf(&loader->draft->arena, error, "%s%s", scope->prefix, member->block.name);
    return part->prefix && part->stage && check_nesting(part, include, error) &&
           (!*part->prefix || check_name(part->prefix, place, error)) &&
           read_process(scope, place, &part->process, error) &&
           read_replicas(scope, place, &part->replicas, &part->stage, error) &&
           pass_parameters(scope, place_member(place, "with"), part, error) &&
           parameters_settle(&part->parameters, false, place, error) &&
           loader_load_body(loader, part, error) && scope_export(part, &member->block, error);
}

static bool load_members(Loader *loader, Scope *scope, LoomError *error)
{
    Place nodes = place_member(scope->file, "nodes");
    if (!nodes.item)
        return PLACE_FAIL(scope->file, error, "a graph needs \"nodes\"");
    if (!place_expect(nodes, cJSON_Object, "{\"NAME\": {\"type\": ...}, ...}", error))
        return false;
    Member **last = &scope->members;
    FOR_MEMBERS (place, nodes) {
        if (++loader->member_count > MAX_MEMBERS)
            return PLACE_FAIL(place, error, "more than %d nodes and includes", MAX_MEMBERS);
        Member *member = arena_alloc(&loader->draft->arena, sizeof *member, error);
        bool kept = false;
        if (!member || !check_name(place.item->string, place, error) ||
            !place_expect(place, cJSON_Object, "{\"type\": ...} or {\"include\": ...}", error) ||
            !place_expect(place_member(place, "about"), cJSON_String, "text", error) ||
            !parameters_keep(&scope->parameters, place, &kept, error))
            return false;
        *member = (Member){.block.name = place.item->string, .left_out = !kept};
        *last = member;
        last = &member->next;
        if (place_member(place, "include").item ? !load_include(loader, scope, place, member, error)
                                                : !load_node(scope, place, member, error))
            return false;
    }
    return true;
}

static bool load_plugins(const Scope *scope, LoomError *error)
{
    Place plugins = place_member(scope->file, "plugins");
    if (!place_expect(plugins, cJSON_Array, "a list of paths, [...]", error))
        return false;
    FOR_MEMBERS (place, plugins) {
        const char *path = expand_path(scope, place, error);
        if (!path || !draft_add_plugin(scope->draft, path, place, error))
            return false;
    }
    return true;
}

/* What a file says of the whole run replaces what its parts have said. */
static bool load_run_value(const Scope *scope, const char *key, Value *value, LoomError *error)
{
    Value given;
    if (!parameters_expand(&scope->parameters, place_member(scope->file, key), &given, error))
        return false;
    if (given.text)
        *value = given;
    return true;
}

static bool load_training(const Scope *scope, LoomError *error)
{
    Place place = place_member(scope->file, "train");
    if (!place.item)
        return true;
    DraftNode *train = draft_add_training(scope->draft, place, error);
    return train && place_expect(place, cJSON_Object, "an object, {...}", error) &&
           load_options(scope, place, train->type, train, error);
}

/* The outermost file that names weights is the first to come here. */
static bool load_recalled(Loader *loader, const Scope *scope, LoomError *error)
{
    Value weights = {0};
    if (!load_run_value(scope, "weights", &weights, error))
        return false;
    if (loader->draft->recalled || !weights.text || weights.pending)
        return true;
    loader->draft->recalled = recall_read(shipped_weights(weights.text, &loader->draft->arena));
    cJSON_AddItemToArray(loader->documents, loader->draft->recalled);
    return true;
}

bool loader_load_body(Loader *loader, Scope *scope, LoomError *error)
{
    Draft *draft = loader->draft;
    if (!load_plugins(scope, error) || !load_recalled(loader, scope, error) ||
        !load_members(loader, scope, error))
        return false;
    const Parameter *seed = parameters_find(&scope->parameters, "seed");
    if (seed && seed->value.text)
        draft->seed = seed->value;
    return scope_connect(scope, error) && load_training(scope, error) &&
           load_run_value(scope, "weights", &draft->weights, error) &&
           load_run_value(scope, "unused", &draft->unused, error) &&
           load_run_value(scope, "picojoules", &draft->picojoules, error) &&
           load_run_value(scope, "seed", &draft->seed, error);
}

bool loader_open(Loader *loader, const PlanRequest *request, LoomError *error)
{
    *loader = (Loader){.draft = draft_new(request, error),
                       .documents = cJSON_CreateArray(),
                       .file_budget = SOURCE_MAX_BYTES,
                       .value_budget = SOURCE_MAX_BYTES};
    return loader->draft && (loader->documents || loom_fail(error, "out of memory"));
}

void loader_close(Loader *loader)
{
    cJSON_Delete(loader->documents);
    draft_free(loader->draft);
}
