/* From graph files to a draft. */
#include <stdlib.h>
#include <string.h>

#include "graph/nearest.h"
#include "graph/options.h"
#include "graph/scope.h"

enum {
    MAX_INCLUDE_DEPTH = 16,
    MAX_MEMBERS = 2 * PLAN_MAX_NODES, /* nodes and includes, with those that are left out */
};

typedef struct {
    Draft *draft;
    cJSON *documents; /* every file that was read, since places point into them */
    size_t file_budget, value_budget;
    int member_count;
} Loader;

static bool load_body(Loader *loader, Scope *scope, LoomError *error);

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

/* Parts and plugins lie beside the file that names them. */
static const char *expand_path(const Scope *scope, Place place, LoomError *error)
{
    const char *path = expand_required(scope, place, error);
    if (!path || *path == '/')
        return path;
    /* A link to a graph finds its parts where the graph really is. */
    struct stat status;
    bool linked = lstat(scope->file.label, &status) == 0 && S_ISLNK(status.st_mode);
    char *real = linked ? realpath(scope->file.label, NULL) : NULL;
    const char *file = real ? real : scope->file.label;
    const char *slash = strrchr(file, '/');
    path = arena_printf(&scope->draft->arena, error, "%.*s%s", slash ? (int)(slash + 1 - file) : 0,
                        file, path);
    free(real);
    return path;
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

static bool is_node_key(const char *name)
{
    for (const char *const *key = node_keys; *key; key++)
        if (strcmp(*key, name) == 0)
            return true;
    return false;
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
    FOR_MEMBERS (key, place) {
        const char *name = key.item->string;
        if (of_node && is_node_key(name))
            continue;
        if (option_index(type, name) < 0)
            return fail_unknown_key(type, key, of_node, error);
        Value value;
        if (!parameters_expand(&scope->parameters, key, &value, error) ||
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

static bool load_node(const Scope *scope, Place place, Member *member, LoomError *error)
{
    Draft *draft = scope->draft;
    Place type_place = place_member(place, "type");
    if (!type_place.item)
        return fail_no_type(place, error);
    if (member->left_out && cJSON_IsString(type_place.item) &&
        strchr(type_place.item->valuestring, '$'))
        return true;
    const char *type_name = expand_required(scope, type_place, error);
    if (!type_name)
        return false;
    const LoomNodeType *type = catalog_find(&draft->plan->catalog, type_name, error);
    if (!type)
        return place_blame(type_place, error);
    if (member->left_out)
        return load_options(scope, place, type, NULL, error);
    const char *name =
        arena_printf(&draft->arena, error, "%s%s", scope->prefix, place.item->string);
    DraftNode *node = name ? draft_add_node(draft, name, type, place, error) : NULL;
    if (!node)
        return false;
    member->block = block_of_node(draft, node);
    member->block.name = place.item->string;
    return read_process(scope, place, &node->process, error) &&
           load_options(scope, place, type, node, error);
}

/* Takes over `root`, and declares its parameters. */
static Scope *open_scope(Loader *loader, const char *label, cJSON *root, LoomError *error)
{
    static const char *const keys[] = {"$schema", "about",  "parameters", "plugins",
                                       "weights", "seed",   "train",      "nodes",
                                       "edges",   "inputs", "outputs",    NULL};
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

static Scope *open_file(Loader *loader, const char *path, Place named_at, LoomError *error)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    Scope *scope = open_scope(loader, path, source_read(path, &loader->file_budget, error), error);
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
    static const char *const keys[] = {"include", "with", "prefix", "about",
                                       "process", "when", "unless", NULL};
    if (!place_expect_keys(place, keys, error))
        return false;
    if (member->left_out)
        return true;
    Place include = place_member(place, "include");
    const char *path = expand_path(scope, include, error);
    Scope *part = path ? open_file(loader, path, include, error) : NULL;
    const char *prefix = NULL;
    if (!part || !expand_now(scope, place_member(place, "prefix"), &prefix, error))
        return false;
    member->part = part;
    part->outer = scope;
    part->prefix =
        arena_printf(&loader->draft->arena, error, "%s%s", scope->prefix, prefix ? prefix : "");
    return part->prefix && check_nesting(part, include, error) &&
           (!*part->prefix || check_name(part->prefix, place, error)) &&
           read_process(scope, place, &part->process, error) &&
           pass_parameters(scope, place_member(place, "with"), part, error) &&
           parameters_settle(&part->parameters, false, place, error) &&
           load_body(loader, part, error) && scope_export(part, &member->block, error);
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

static bool load_body(Loader *loader, Scope *scope, LoomError *error)
{
    Draft *draft = loader->draft;
    if (!load_plugins(scope, error) || !load_members(loader, scope, error))
        return false;
    const Parameter *seed = parameters_find(&scope->parameters, "seed");
    if (seed && seed->value.text)
        draft->seed = seed->value;
    return scope_connect(scope, error) && load_training(scope, error) &&
           load_run_value(scope, "weights", &draft->weights, error) &&
           load_run_value(scope, "seed", &draft->seed, error);
}

/* Keeps what help shows, and notes what the graph lacks to run. */
static bool describe_graph(const Scope *scope, const Terminals *inputs, LoomError *error)
{
    Plan *plan = scope->draft->plan;
    char unset[512] = "";
    for (int i = 0; i < scope->parameters.count; i++) {
        const Parameter *parameter = &scope->parameters.items[i];
        const char *about = cJSON_GetStringValue(place_member(parameter->place, "about").item);
        Place fallback = place_member(parameter->place, "default");
        PlanParameter *copy = &plan->parameters[plan->parameter_count++];
        if (!(copy->name = arena_printf(&plan->arena, error, "%s", parameter->name)) ||
            !(copy->about = arena_printf(&plan->arena, error, "%s", about ? about : "")) ||
            (fallback.item &&
             !(copy->fallback =
                   arena_printf(&plan->arena, error, "%s",
                                cJSON_IsNull(fallback.item) ? "" : place_text(fallback, error)))))
            return false;
        if (parameter->value.pending && !fallback.item)
            list_append(unset, sizeof unset, parameter->name);
    }
    if (inputs->count)
        list_append(unset, sizeof unset, "a graph that feeds its inputs");
    const char *about = cJSON_GetStringValue(place_member(scope->file, "about").item);
    return (plan->about = arena_printf(&plan->arena, error, "%s", about ? about : "")) &&
           (!*unset || (plan->unset = arena_printf(&plan->arena, error, "%s", unset)));
}

static bool open_ports(const Scope *scope, bool allowed, LoomError *error)
{
    Block whole = {0};
    const Terminals *inputs = &whole.sides[INPUTS];
    if (!scope_export(scope, &whole, error))
        return false;
    if (inputs->count && !allowed)
        return PLACE_FAIL(place_member(scope->file, "inputs"), error,
                          "this is a part, which runs only inside a graph that includes it");
    for (int i = 0; i < inputs->count; i++)
        scope->draft->nodes[inputs->items[i].node].open_inputs |= 1U << inputs->items[i].port;
    return describe_graph(scope, inputs, error);
}

static bool is_seed(const Setting *setting)
{
    return !setting->node && strcmp(setting->name, "seed") == 0;
}

static Plan *load_graph(Loader *loader, Scope *scope, const PlanRequest *request, LoomError *error)
{
    Draft *draft = loader->draft;
    const Setting *settings = scope ? draft_parse_settings(draft, request->settings, error) : NULL;
    if (!settings)
        return NULL;
    const Setting *end = settings + request->settings.count;
    bool declares_seed = parameters_find(&scope->parameters, "seed");
    bool good = true;
    for (const Setting *setting = settings; good && setting < end; setting++)
        if (!setting->node && (declares_seed || !is_seed(setting)))
            good = parameters_give(&scope->parameters, setting->name, setting->value, error);
    good = good &&
           parameters_settle(&scope->parameters, request->allow_unset, place_of(scope->file, NULL),
                             error) &&
           load_body(loader, scope, error) && open_ports(scope, request->allow_unset, error) &&
           (draft->node_count || PLACE_FAIL(scope->file, error, "no node is left to run"));
    for (const Setting *setting = settings; good && setting < end; setting++) {
        if (is_seed(setting))
            draft->seed = setting->value;
        good = !setting->node || draft_apply_setting(draft, setting, error);
    }
    return good ? draft_finish(draft, request, error) : NULL;
}

static bool loader_open(Loader *loader, const PlanRequest *request, LoomError *error)
{
    *loader = (Loader){.draft = draft_new(request, error),
                       .documents = cJSON_CreateArray(),
                       .file_budget = SOURCE_MAX_BYTES,
                       .value_budget = SOURCE_MAX_BYTES};
    return loader->draft && (loader->documents || loom_fail(error, "out of memory"));
}

static void loader_close(Loader *loader)
{
    cJSON_Delete(loader->documents);
    draft_free(loader->draft);
}

Plan *plan_load(const char *path, const PlanRequest *request, LoomError *error)
{
    Loader loader;
    Plan *plan = NULL;
    if (loader_open(&loader, request, error))
        plan = load_graph(&loader, open_file(&loader, path, (Place){.label = "the graph"}, error),
                          request, error);
    loader_close(&loader);
    return plan;
}

Plan *plan_from_text(const char *text, LoomError *error)
{
    const char *taps[PLAN_MAX_NODES];
    PlanRequest request = {.taps.items = taps};
    Loader loader;
    Plan *plan = NULL;
    if (loader_open(&loader, &request, error)) {
        cJSON *root = source_parse("the plan", text, strlen(text), error);
        cJSON *list = cJSON_DetachItemFromObjectCaseSensitive(root, "taps");
        for (const cJSON *tap = list ? list->child : NULL; tap; tap = tap->next)
            if (cJSON_IsString(tap) && request.taps.count < PLAN_MAX_NODES)
                taps[request.taps.count++] = tap->valuestring;
        plan = load_graph(&loader, open_scope(&loader, "the plan", root, error), &request, error);
        cJSON_Delete(list);
    }
    loader_close(&loader);
    return plan;
}
