/* From a draft to a plan: the checks of values, and copies of all that the plan keeps. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/shipped.h"
#include "graph/nearest.h"
#include "graph/options.h"
#include "graph/recall.h"
#include "graph/replacing.h"
#include "graph/replicas.h"
#include "graph/structure.h"
#include "graph/wiring.h"

static bool copy_text(Plan *plan, const char *text, const char **copy, LoomError *error)
{
    return !text || (*copy = arena_printf(&plan->arena, error, "%s", text));
}

static bool check_value(Draft *draft, const DraftNode *node, int index, LoomError *error)
{
    const LoomOption *option = &node->type->options[index];
    Value value = node->values[index];
    /* A graph that is not yet whole may still be given weights. */
    bool recallable = option->recorded && (draft->weights.text || draft->plan->unset);
    if (!value.text && !option->fallback && !recallable)
        return PLACE_FAIL(node->place, error, "%s needs the option \"%s\": %s", node->type->name,
                          option->name, option->about);
    if (!value.text)
        value = (Value){.text = option->fallback, .place = node->place};
    if (!value.text || value.pending)
        return true;
    if (!option_parse(option, value.text, NULL, error)) {
        if (value.setting)
            return loom_fail_in(error, "%s", value.setting);
        if (!value.place.item)
            loom_fail_in(error, "%s", option->name);
        return place_blame(value.place, error);
    }
    bool written = option->type == LOOM_OPTION_OUTPUT;
    if (!*value.text || (!written && option->type != LOOM_OPTION_INPUT))
        return true;
    if (node == &draft->train && strcmp(option->name, "output") == 0) {
        const char *checkpoint = arena_printf(&draft->arena, error, "%s.checkpoint", value.text);
        if (!checkpoint || !draft_use_file(draft, checkpoint, true, value.place, error))
            return false;
    }
    return draft_use_file(draft, value.text, written, value.place, error);
}

static const char **copy_values(Draft *draft, const DraftNode *node, LoomError *error)
{
    int count = option_count(node->type);
    const char **values = arena_alloc(&draft->plan->arena, (size_t)count * sizeof *values, error);
    for (int i = 0; values && i < count; i++)
        if (!check_value(draft, node, i, error) ||
            !copy_text(draft->plan, node->values[i].text, &values[i], error))
            return NULL;
    return values;
}

static bool copy_graph(Draft *draft, const int *order, LoomError *error)
{
    Plan *plan = draft->plan;
    int position[PLAN_MAX_NODES] = {0};
    for (; plan->node_count < draft->node_count; plan->node_count++) {
        const DraftNode *node = &draft->nodes[order[plan->node_count]];
        PlanNode *copy = &plan->nodes[plan->node_count];
        position[order[plan->node_count]] = plan->node_count;
        *copy = (PlanNode){.type = node->type,
                           .values = copy_values(draft, node, error),
                           .input_count = port_count(node->type->inputs),
                           .output_count = port_count(node->type->outputs)};
        memcpy(copy->input_edges, node->input_edges, sizeof copy->input_edges);
        if (!copy->values || !copy_text(plan, node->name, &copy->name, error) ||
            !copy_text(plan, node->process, &copy->process, error))
            return false;
    }
    for (; plan->edge_count < draft->edge_count; plan->edge_count++) {
        PlanEdge edge = draft->edges[plan->edge_count];
        plan->edges[plan->edge_count] = (PlanEdge){position[edge.from], edge.from_port,
                                                   position[edge.to], edge.to_port, edge.drops};
    }
    return !draft->train.type || (plan->train = copy_values(draft, &draft->train, error));
}

/* By default, Horowitz's figures for 32-bit floats at 45 nm (ISSCC 2014). */
static bool copy_picojoules(Plan *plan, Value value, LoomError *error)
{
    const char *given = value.pending ? NULL : value.text;
    const char *next = given ? given : "4.6,0.9";
    double *const places[] = {&plan->picojoules.multiply_add, &plan->picojoules.addition};
    for (int i = 0; i < 2; i++) {
        char *end;
        *places[i] = strtod(next, &end);
        if (end == next || *end != (i ? '\0' : ',') || !isfinite(*places[i]) || *places[i] < 0)
            return PLACE_FAIL(value.place, error,
                              "expected the picojoules of a multiply-add and of an addition, as in "
                              "4.6,0.9, not \"%.100s\"",
                              value.text);
        next = end + 1;
    }
    return copy_text(plan, given, &plan->picojoules.text, error);
}

static bool copy_run_values(Draft *draft, LoomError *error)
{
    Value seed = draft->seed;
    if (seed.text && !seed.pending) {
        errno = 0;
        draft->plan->seed = strtoull(seed.text, NULL, 10);
        if (errno || !*seed.text || seed.text[strspn(seed.text, "0123456789")])
            return PLACE_FAIL(seed.place, error,
                              "expected a seed, a whole number from 0 to 2^64 - 1, not \"%.100s\"",
                              seed.text);
    }
    if (!copy_text(draft->plan, draft->unused.text, &draft->plan->unused, error) ||
        !copy_picojoules(draft->plan, draft->picojoules, error))
        return false;
    Value weights = draft->weights;
    if (!weights.text || !*weights.text)
        return true;
    weights.text = shipped_weights(weights.text, &draft->arena);
    return copy_text(draft->plan, weights.text, &draft->plan->weights, error) &&
           (weights.pending || draft_use_file(draft, weights.text, false, weights.place, error));
}

static bool find_tapped(const Plan *plan, const char *name, const char *port, PlanTap *tap,
                        LoomError *error)
{
    tap->node = plan_find_node(plan, name);
    if (tap->node < 0) {
        Nearest nearest = {.wanted = name};
        for (int i = 0; i < plan->node_count; i++)
            nearest_offer(&nearest, plan->nodes[i].name);
        return nearest_fail(&nearest, error, "this run has no node \"%s\"", name);
    }
    const PlanNode *node = &plan->nodes[tap->node];
    if (!node->output_count)
        return loom_fail(error, "%s has no output to tap", name);
    Nearest nearest = {.wanted = port};
    for (tap->port = 0; tap->port < node->output_count; tap->port++) {
        if (!port || strcmp(node->type->outputs[tap->port].name, port) == 0)
            return true;
        nearest_offer(&nearest, node->type->outputs[tap->port].name);
    }
    return nearest_fail(&nearest, error, "%s has no output \"%s\"", name, port);
}

static bool add_tap(Draft *draft, const char *text, LoomError *error)
{
    static const LoomOption file = {.type = LOOM_OPTION_OUTPUT, .extensions = ".npy"};
    Plan *plan = draft->plan;
    Place place = {.label = arena_printf(&draft->arena, error, "--tap %s", text)};
    const Setting *setting = draft_parse_settings(draft, (TextList){&text, 1}, error);
    if (!place.label || !setting)
        return loom_fail(error, "--tap %.300s: expected NODE=FILE.npy", text);
    if (plan->tap_count == PLAN_MAX_NODES)
        return PLACE_FAIL(place, error, "more than %d taps", PLAN_MAX_NODES);
    PlanTap *tap = &plan->taps[plan->tap_count++];
    const char *node = setting->node ? setting->node : setting->name;
    if (!find_tapped(plan, node, setting->node ? setting->name : NULL, tap, error) ||
        !option_parse(&file, setting->value.text, NULL, error))
        return place_blame(place, error);
    for (const PlanTap *other = plan->taps; other < tap; other++)
        if (other->node == tap->node && other->port == tap->port)
            return PLACE_FAIL(place, error, "this output already goes to %.300s", other->path);
    return copy_text(plan, setting->value.text, &tap->path, error) &&
           draft_use_file(draft, tap->path, true, place, error);
}

static bool use_files(Draft *draft, TextList paths, bool written, LoomError *error)
{
    for (size_t i = 0; i < paths.count; i++)
        if (!draft_use_file(draft, paths.items[i], written, (Place){.label = "the command line"},
                            error))
            return false;
    return true;
}

static bool check_what_is_replaced(const Draft *draft, LoomError *error)
{
    for (int i = 0; i < draft->plan->tap_count; i++)
        if (!check_tap_replacing(draft->plan->taps[i].path, error))
            return false;
    const DraftNode *train = &draft->train;
    Value log = train->type ? train->values[option_index(train->type, "log")] : (Value){0};
    if (log.text && !check_log_replacing(log.text, error))
        return place_blame(log.place, error);
    return check_replacing(draft->files, error);
}

Plan *draft_finish(Draft *draft, const PlanRequest *request, LoomError *error)
{
    int order[PLAN_MAX_NODES];
    recall_settings(draft);
    remove_idle_edges(draft);
    bool good = check_structure(draft, order, error) && copy_run_values(draft, error) &&
                copy_graph(draft, order, error) && recall_check(draft, error) &&
                recall_record(draft, order, error);
    for (size_t i = 0; good && i < request->taps.count; i++)
        good = add_tap(draft, request->taps.items[i], error);
    good = good && use_files(draft, request->inputs, false, error) &&
           use_files(draft, request->outputs, true, error);
    if (!good || !replicas_expand(draft, order, error) || !check_files(draft->files, error))
        return NULL;
    if (!request->plugin_policy.only_read && !check_what_is_replaced(draft, error))
        return NULL;
    Plan *plan = draft->plan;
    draft->plan = NULL;
    return plan;
}
