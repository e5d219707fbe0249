#include "graph/draft.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/nearest.h"
#include "graph/options.h"
#include "graph/train_settings.h"

Draft *draft_new(const PlanRequest *request, LoomError *error)
{
    Draft *draft = calloc(1, sizeof *draft);
    bool made = draft && (draft->plan = calloc(1, sizeof *draft->plan));
    made = made ? catalog_open(&draft->plan->catalog, error) : loom_fail(error, "out of memory");
    made = made &&
           (!request->types || catalog_add_types(&draft->plan->catalog, request->types, error));
    if (made)
        draft->plugin_policy = request->plugin_policy;
    for (size_t i = 0; made && i < request->plugins.count; i++)
        made =
            draft_add_plugin(draft, request->plugins.items[i], (Place){.label = "--plugin"}, error);
    if (made)
        return draft;
    draft_free(draft);
    return NULL;
}

void draft_free(Draft *draft)
{
    if (!draft)
        return;
    plan_free(draft->plan);
    arena_free(&draft->arena);
    free(draft);
}

void draft_warn(Draft *draft, const char *format, ...)
{
    Plan *plan = draft->plan;
    LoomError warning, ignored;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    for (int i = 0; i < plan->warning_count; i++)
        if (strcmp(plan->warnings[i], warning.text) == 0)
            return;
    const char *kept = arena_printf(&plan->arena, &ignored, "%s", warning.text);
    if (kept && plan->warning_count < PLAN_MAX_WARNINGS)
        plan->warnings[plan->warning_count++] = kept;
}

bool check_name(const char *name, Place place, LoomError *error)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    return (length && !name[length] && length <= PLAN_MAX_NAME) ||
           PLACE_FAIL(place, error,
                      "\"%.100s\" cannot be a name; expected 1 to %d letters, digits, _ or -", name,
                      PLAN_MAX_NAME);
}

static DraftNode *begin_node(Draft *draft, DraftNode *node, const char *name,
                             const LoomNodeType *type, Place place, LoomError *error)
{
    *node = (DraftNode){.name = name, .process = "", .stage = name, .type = type, .place = place};
    for (int port = 0; port < LOOM_MAX_PORTS; port++)
        node->input_edges[port] = PLAN_LOOSE;
    node->values = arena_alloc(&draft->arena, (size_t)option_count(type) * sizeof(Value), error);
    return node->values ? node : NULL;
}

DraftNode *draft_find_node(Draft *draft, const char *name)
{
    for (int i = 0; i < draft->node_count; i++)
        if (strcmp(draft->nodes[i].name, name) == 0)
            return &draft->nodes[i];
    return NULL;
}

static bool check_new_node(Draft *draft, const char *name, Place place, LoomError *error)
{
    const DraftNode *twin = draft_find_node(draft, name);
    if (twin)
        return PLACE_FAIL(place, error,
                          "%s already has a node named \"%s\"; rename one, or give its include a "
                          "\"prefix\"",
                          twin->place.label, name);
    if (strcmp(name, train_type.name) == 0)
        return PLACE_FAIL(place, error, "the name \"%s\" is kept for the training settings", name);
    if (draft->node_count == PLAN_MAX_NODES)
        return PLACE_FAIL(place, error, "more than %d nodes", PLAN_MAX_NODES);
    return check_name(name, place, error);
}

DraftNode *draft_add_node(Draft *draft, const char *name, const LoomNodeType *type, Place place,
                          LoomError *error)
{
    if (!check_new_node(draft, name, place, error))
        return NULL;
    return begin_node(draft, &draft->nodes[draft->node_count++], name, type, place, error);
}

DraftNode *draft_add_training(Draft *draft, Place place, LoomError *error)
{
    if (draft->train.type)
        return &draft->train;
    return begin_node(draft, &draft->train, train_type.name, &train_type, place, error);
}

bool value_is_literal(Value value)
{
    const char *written = cJSON_GetStringValue(value.place.item);
    return value.text && value.place.item && !(written && strstr(written, "${"));
}

bool draft_set_option(DraftNode *node, const char *name, Value value, LoomError *error)
{
    int index = option_find(node->type, name, error);
    if (index < 0)
        return place_blame(value.place, error);
    if (!value.place.item && value_is_literal(node->values[index]))
        value.replaces = node->values[index].text;
    if (value.text)
        node->values[index] = value;
    return true;
}

bool draft_connect(Draft *draft, PlanEdge edge, Place place, LoomError *error)
{
    const DraftNode *from = &draft->nodes[edge.from];
    DraftNode *to = &draft->nodes[edge.to];
    const LoomPort *output = &from->type->outputs[edge.from_port];
    const LoomPort *input = &to->type->inputs[edge.to_port];
    char gives[KINDS_TEXT_BYTES];
    char takes[KINDS_TEXT_BYTES];
    if (!(output->kinds & input->kinds))
        return PLACE_FAIL(place, error, "%s.%s gives %s, but %s.%s takes %s", from->name,
                          output->name, kinds_text(output->kinds, gives), to->name, input->name,
                          kinds_text(input->kinds, takes));
    if (to->input_edges[edge.to_port] != PLAN_LOOSE) {
        PlanEdge *earlier = &draft->edges[to->input_edges[edge.to_port]];
        earlier->drops |= edge.drops;
        return (earlier->from == edge.from && earlier->from_port == edge.from_port) ||
               PLACE_FAIL(place, error, "%s.%s is already fed by %s, and an input takes one edge",
                          to->name, input->name, draft->nodes[earlier->from].name);
    }
    if (draft->edge_count == PLAN_MAX_EDGES)
        return PLACE_FAIL(place, error, "more than %d edges", PLAN_MAX_EDGES);
    to->input_edges[edge.to_port] = draft->edge_count;
    draft->edge_places[draft->edge_count] = place;
    draft->edges[draft->edge_count++] = edge;
    return true;
}

bool draft_use_file(Draft *draft, const char *path, bool written, Place place, LoomError *error)
{
    FileUse *use = arena_alloc(&draft->arena, sizeof *use, error);
    if (use) {
        *use = (FileUse){path, written, place, draft->files};
        draft->files = use;
    }
    return use;
}

bool draft_add_plugin(Draft *draft, const char *path, Place place, LoomError *error)
{
    return (catalog_add_plugin(&draft->plan->catalog, path, draft->plugin_policy, error) ||
            place_blame(place, error)) &&
           draft_use_file(draft, path, false, place, error);
}

static bool parse_setting(Draft *draft, const char *text, Setting *setting, LoomError *error)
{
    size_t length = strcspn(text, "=");
    char *name = arena_printf(&draft->arena, error, "%.*s", (int)length, text);
    if (!name)
        return false;
    char *dot = strchr(name, '.');
    if (dot)
        *dot = '\0';
    *setting = (Setting){.node = dot ? name : NULL,
                         .name = dot ? dot + 1 : name,
                         .value = {.text = text + length + 1, .place.label = text}};
    setting->value.setting = dot ? NULL : text;
    return true;
}

Setting *draft_parse_settings(Draft *draft, TextList texts, LoomError *error)
{
    if (!settings_check(texts, error))
        return NULL;
    Setting *settings = arena_alloc(&draft->arena, texts.count * sizeof *settings, error);
    for (size_t i = 0; settings && i < texts.count; i++)
        if (!parse_setting(draft, texts.items[i], &settings[i], error))
            return NULL;
    return settings;
}

bool draft_has_node(Draft *draft, const char *name)
{
    return draft_find_node(draft, name) ||
           (draft->train.type && strcmp(name, draft->train.name) == 0);
}

Value *draft_run_value(Draft *draft, const char *name)
{
    if (strcmp(name, "seed") == 0)
        return &draft->seed;
    if (strcmp(name, "picojoules") == 0)
        return &draft->picojoules;
    return strcmp(name, "unused") == 0 ? &draft->unused : NULL;
}

bool draft_apply_setting(Draft *draft, const Setting *setting, LoomError *error)
{
    bool for_training = draft->train.type && strcmp(setting->node, draft->train.name) == 0;
    DraftNode *node = for_training ? &draft->train : draft_find_node(draft, setting->node);
    if (!node) {
        Nearest nearest = {.wanted = setting->node};
        for (int i = 0; i < draft->node_count; i++)
            nearest_offer(&nearest, draft->nodes[i].name);
        if (draft->train.type)
            nearest_offer(&nearest, draft->train.name);
        nearest_fail(&nearest, error, "this run has no node \"%s\"", setting->node);
        return place_blame(setting->value.place, error);
    }
    if (!for_training && strcmp(setting->name, "replicas") == 0) {
        node->replicas = setting->value;
        return true;
    }
    if (for_training || strcmp(setting->name, "process") != 0)
        return draft_set_option(node, setting->name, setting->value, error);
    node->process = setting->value.text;
    return !*node->process || check_name(node->process, setting->value.place, error);
}
