/* From the outermost graph and a caller's request to a plan. */
#include <string.h>

#include "base/shipped.h"
#include "graph/copies.h"
#include "graph/loader.h"
#include "graph/nearest.h"
#include "graph/options.h"

/* Keeps what help shows, and notes what the graph lacks to run. */
static bool describe_graph(const Scope *scope, const Terminals *inputs, LoomError *error)
{
    Plan *plan = scope->draft->plan;
    char unset[512] = "";
    for (int i = 0; i < scope->parameters.count; i++) {
        const Parameter *parameter = &scope->parameters.items[i];
        if (!parameter_describe(parameter->place, &plan->arena,
                                &plan->parameters[plan->parameter_count++], error))
            return false;
        if (parameter->value.pending && !plan->parameters[i].fallback)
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

static Value *run_value(Draft *draft, const Setting *setting)
{
    return setting->node ? NULL : draft_run_value(draft, setting->name);
}

static bool passes_over(const Scope *scope, const PlanRequest *request, const Setting *settings,
                        const Setting *setting)
{
    if (!request->used)
        return false;
    bool known = setting->node ? draft_has_node(scope->draft, setting->node)
                               : run_value(scope->draft, setting) ||
                                     parameters_find(&scope->parameters, setting->name);
    return !(request->used[setting - settings] = known);
}

/* The run's own values, such as its seed, take effect without being named in the graph. */
static void warn_of_idle_settings(const Scope *scope)
{
    for (int i = 0; i < scope->parameters.count; i++) {
        const Parameter *parameter = &scope->parameters.items[i];
        const char *about = scope->draft->plan->parameters[i].about;
        if (parameter->given && parameter->value.text && !parameter->read &&
            !draft_run_value(scope->draft, parameter->name))
            draft_warn(scope->draft, "with these settings %s has no effect%s%s%s", parameter->name,
                       *about ? " (" : "", about, *about ? ")" : "");
    }
}

/* Messages name an option without its node, so users will too. */
static bool refuse_plain_name(Scope *scope, const Setting *setting, LoomError *error)
{
    const Draft *draft = scope->draft;
    for (const DraftNode *node = draft->nodes; node < draft->nodes + draft->node_count; node++)
        if (option_index(node->type, setting->name) >= 0)
            return PLACE_FAIL(setting->value.place, error,
                              "there is no parameter \"%s\"; did you mean \"%s.%s\"?",
                              setting->name, node->name, setting->name);
    return parameters_give(&scope->parameters, setting->name, setting->value, error);
}

static Plan *load_graph(Loader *loader, Scope *scope, const PlanRequest *request, LoomError *error)
{
    Draft *draft = loader->draft;
    const Setting *settings = scope ? draft_parse_settings(draft, request->settings, error) : NULL;
    if (!settings)
        return NULL;
    const Setting *end = settings + request->settings.count;
    bool good = true;
    for (const Setting *setting = settings; good && setting < end; setting++)
        if (!setting->node && parameters_find(&scope->parameters, setting->name))
            good = parameters_give(&scope->parameters, setting->name, setting->value, error);
    good = good &&
           parameters_settle(&scope->parameters, request->allow_unset, place_of(scope->file, NULL),
                             error) &&
           loader_load_body(loader, scope, error) &&
           open_ports(scope, request->allow_unset, error) &&
           (draft->node_count || PLACE_FAIL(scope->file, error, "no node is left to run"));
    for (const Setting *setting = settings; !request->used && setting < end; setting++)
        if (!setting->node && !run_value(draft, setting) &&
            !parameters_find(&scope->parameters, setting->name)) {
            refuse_plain_name(scope, setting, error);
            return NULL;
        }
    for (const Setting *setting = settings; good && setting < end; setting++) {
        if (run_value(draft, setting))
            *run_value(draft, setting) = setting->value;
        good = passes_over(scope, request, settings, setting) || !setting->node ||
               draft_apply_setting(draft, setting, error);
    }
    if (good && !request->used)
        warn_of_idle_settings(scope);
    if (good && !request->plugin_policy.only_read)
        note_ignored_copy(draft, scope->file.label);
    return good ? draft_finish(draft, request, error) : NULL;
}

Plan *plan_load(const char *path, const PlanRequest *request, LoomError *error)
{
    Loader loader;
    Plan *plan = NULL;
    if (loader_open(&loader, request, error)) {
        path = shipped_unless_there(SHELF_GRAPHS, path, path, &loader.draft->arena);
        plan = load_graph(&loader,
                          loader_open_file(&loader, path, (Place){.label = "the graph"}, error),
                          request, error);
    }
    loader_close(&loader);
    return plan;
}

Plan *plan_load_text(const char *path, const char *text, const PlanRequest *request,
                     LoomError *error)
{
    Loader loader;
    Plan *plan = NULL;
    if (loader_open(&loader, request, error) &&
        draft_use_file(loader.draft, path, false, (Place){.label = "the graph"}, error)) {
        cJSON *root = source_parse(path, text, strlen(text), error);
        plan = load_graph(&loader, loader_open_json(&loader, path, root, error), request, error);
    }
    loader_close(&loader);
    return plan;
}

/* Takes over the plan. `processes` is NULL unless a placement had moved its nodes. */
static Plan *restore_processes(Plan *plan, const cJSON *processes, LoomError *error)
{
    for (int i = 0; plan && i < plan->node_count; i++) {
        PlanNode *node = &plan->nodes[i];
        const char *name =
            cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(processes, node->name));
        if (name && !(node->process = arena_printf(&plan->arena, error, "%s", name))) {
            plan_free(plan);
            return NULL;
        }
    }
    return plan;
}

Plan *plan_from_text(const char *text, LoomError *error)
{
    const char *taps[PLAN_MAX_NODES];
    PlanRequest request = {.taps.items = taps};
    Loader loader;
    Plan *plan = NULL;
    if (loader_open(&loader, &request, error)) {
        /* The weights have had their say in it. */
        cJSON_AddItemToArray(loader.documents, loader.draft->recalled = cJSON_CreateObject());
        cJSON *root = source_parse("the plan", text, strlen(text), error);
        cJSON *list = cJSON_DetachItemFromObjectCaseSensitive(root, "taps");
        cJSON *processes = cJSON_DetachItemFromObjectCaseSensitive(root, "processes");
        for (const cJSON *tap = list ? list->child : NULL; tap; tap = tap->next)
            if (cJSON_IsString(tap) && request.taps.count < PLAN_MAX_NODES)
                taps[request.taps.count++] = tap->valuestring;
        plan = load_graph(&loader, loader_open_json(&loader, "the plan", root, error), &request,
                          error);
        plan = restore_processes(plan, processes, error);
        cJSON_Delete(processes);
        cJSON_Delete(list);
    }
    loader_close(&loader);
    return plan;
}
