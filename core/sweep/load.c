/* All of a sweep file but what varies from run to run. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "base/shipped.h"
#include "graph/options.h"
#include "sweep/reading.h"

static bool declare_parameter(Reading *reading, Place place, LoomError *error)
{
    static const char *const kept[] = {"run", "here", "level", "output", "seeds", "methods"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (strcmp(place.item->string, kept[i]) == 0)
            return PLACE_FAIL(place, error, "every sweep has \"%s\"; choose another name", kept[i]);
    PlanParameter described;
    return parameters_declare_one(&reading->parameters, place, error) &&
           parameter_describe(place, &reading->sweep->arena, &described, error) &&
           LIST_ADD(&reading->sweep->parameters, described, error);
}

static bool declare_parameters(Reading *reading, LoomError *error)
{
    Sweep *sweep = reading->sweep;
    Parameter *items = arena_alloc(&sweep->arena, (PLAN_MAX_PARAMETERS + 1) * sizeof *items, error);
    const char *here = place_beside(reading->layers[0], ".", &sweep->arena, error);
    Places declarations;
    if (!items || !here || !reading_members(reading, "parameters", &declarations, error))
        return false;
    items[0] = (Parameter){.name = "run", .value.text = RUN_FOLDER};
    items[1] = (Parameter){.name = "here", .value.text = here};
    reading->parameters =
        (Parameters){items, 2, 2, .arena = &sweep->arena, .budget = &reading->value_budget};
    for (size_t i = 0; i < declarations.count; i++)
        if (!declare_parameter(reading, declarations.items[i], error))
            return false;
    return true;
}

static bool take_setting(Reading *reading, const char *word, LoomError *error)
{
    Sweep *sweep = reading->sweep;
    size_t length = strcspn(word, "=");
    Assignment given = {arena_printf(&sweep->arena, error, "%.*s", (int)length, word),
                        word + length + 1, .place.label = word};
    if (!given.name)
        return false;
    const Parameter *parameter = parameters_find(&reading->parameters, given.name);
    if (parameter && parameter->place.item)
        return parameters_give(&reading->parameters, given.name,
                               (Value){.text = given.text, .place = given.place}, error);
    return assignments_put(&reading->given, given, error);
}

static bool take_settings(Reading *reading, LoomError *error)
{
    TextList words = reading->sweep->given;
    bool good = settings_check(words, error) && assignments_new(reading, &reading->given, error);
    for (size_t i = 0; good && i < words.count; i++)
        good = take_setting(reading, words.items[i], error);
    return good && parameters_settle(&reading->parameters, false,
                                     place_of(reading->layers[0], NULL), error);
}

static bool put_member(Reading *reading, Assignments *with, Place member, LoomError *error)
{
    Assignment assignment = {.name = member.item->string, .place = member};
    if (cJSON_IsArray(member.item))
        return PLACE_FAIL(member, error, "expected one value; a list of them belongs in \"grid\"");
    return reading_text(reading, member, &assignment.text, error) &&
           assignments_put(with, assignment, error);
}

static bool load_with(Reading *reading, LoomError *error)
{
    Places members;
    bool good = reading_members(reading, "with", &members, error) &&
                assignments_new(reading, &reading->sweep->with, error);
    for (size_t i = 0; good && i < members.count; i++)
        good = put_member(reading, &reading->sweep->with, members.items[i], error);
    return good;
}

/* What the caller gave, and the sweep has no use for, is for the graphs. */
static bool pass_on_settings(const Reading *reading, LoomError *error)
{
    for (size_t i = 0; i < reading->given.count; i++)
        if (!reading->given.items[i].used &&
            !assignments_put(&reading->sweep->with, reading->given.items[i], error))
            return false;
    return true;
}

static bool add_stage(Reading *reading, const char *name, Place graph, Place with, LoomError *error)
{
    Sweep *sweep = reading->sweep;
    if (sweep->stage_count == SWEEP_MAX_STAGES)
        return PLACE_FAIL(graph, error, "more than %d stages", SWEEP_MAX_STAGES);
    Stage *stage = &sweep->stages[sweep->stage_count++];
    *stage = (Stage){.name = name, .place = graph};
    const char *written;
    if (!reading_path(reading, graph, &stage->graph, error) ||
        !reading_text(reading, graph, &written, error) ||
        !place_expect(with, cJSON_Object, "{\"NAME\": VALUE, ...}", error) ||
        !assignments_new(reading, &stage->with, error))
        return false;
    if (!written)
        return PLACE_FAIL(graph, error, "this needs a value");
    stage->graph = shipped_unless_copied(SHELF_GRAPHS, stage->graph, written, graph.label,
                                         sweep->path, &sweep->arena);
    FOR_MEMBERS (member, with)
        if (!put_member(reading, &stage->with, member, error))
            return false;
    return true;
}

static bool load_stages(Reading *reading, LoomError *error)
{
    static const char *const keys[] = {"about", "graph", "with", NULL};
    Place graph = reading_key(reading, "graph");
    Places stages;
    if (!reading_members(reading, "stages", &stages, error))
        return false;
    if (!graph.item == !stages.count)
        return PLACE_FAIL(graph, error, "a sweep needs either \"graph\" or \"stages\"");
    if (graph.item)
        return add_stage(reading, "graph", graph, place_of(graph, NULL), error);
    for (const Place *stage = stages.items; stage < stages.items + stages.count; stage++) {
        graph = place_member(*stage, "graph");
        if (!check_name(stage->item->string, *stage, error) ||
            !place_expect_keys(*stage, keys, error) ||
            !(graph.item || PLACE_FAIL(*stage, error, "a stage needs a \"graph\"")) ||
            !add_stage(reading, stage->item->string, graph, place_member(*stage, "with"), error))
            return false;
    }
    return true;
}

/* Adds the paths that every file lists under a key to those that the list has. */
static bool load_paths(Reading *reading, const char *key, TextList *list, LoomError *error)
{
    size_t most = list->count;
    for (size_t i = 0; i < reading->layer_count; i++)
        most += (size_t)cJSON_GetArraySize(place_member(reading->layers[i], key).item);
    const char **paths = arena_alloc(&reading->sweep->arena, most * sizeof *paths, error);
    for (size_t i = 0; paths && i < list->count; i++)
        paths[i] = list->items[i];
    list->items = paths;
    for (size_t i = 0; paths && i < reading->layer_count; i++) {
        Place listed = place_member(reading->layers[i], key);
        if (!place_expect(listed, cJSON_Array, "a list of paths, [...]", error))
            return false;
        FOR_MEMBERS (place, listed) {
            if (!reading_path(reading, place, &paths[list->count], error))
                return false;
            list->count += paths[list->count] != NULL;
        }
    }
    return paths;
}

static bool load_seeds(Reading *reading, LoomError *error)
{
    static const LoomOption option = {.type = LOOM_OPTION_INTEGER, .min = 1, .max = SWEEP_MAX_RUNS};
    Assignment seeds = {.place = reading_key(reading, "seeds")};
    if (!place_expect(seeds.place, cJSON_Number | cJSON_String, "how many seeds, such as 3",
                      error) ||
        !reading_text(reading, seeds.place, &seeds.text, error))
        return false;
    const Assignment *given = reading_take(reading, "seeds");
    seeds = given ? *given : seeds;
    int64_t count = 1;
    if (seeds.text && !option_parse(&option, seeds.text, &count, error))
        return place_blame(seeds.place, error);
    reading->sweep->seeds = (size_t)count;
    return true;
}

static bool load_metrics(Reading *reading, Place list, LoomError *error)
{
    ReportSettings *report = &reading->sweep->report;
    FOR_ONE_OR_MANY (place, list) {
        if (report->metric_count == SWEEP_MAX_METRICS)
            return PLACE_FAIL(place, error, "more than %d metrics", SWEEP_MAX_METRICS);
        if (!reading_text(reading, place, &report->metrics[report->metric_count], error))
            return false;
        report->metric_count += report->metrics[report->metric_count] != NULL;
    }
    return true;
}

static bool load_report(Reading *reading, LoomError *error)
{
    static const char *const keys[] = {"against",   "axis",      "cost",    "cases",
                                       "baselines", "reference", "metrics", NULL};
    ReportSettings *report = &reading->sweep->report;
    const char **texts[] = {&report->against, &report->axis,      &report->cost,
                            &report->cases,   &report->baselines, &report->reference};
    Places members;
    bool good = reading_members(reading, "report", &members, error) &&
                reading_text(reading, reading_key(reading, "title"), &report->title, error);
    for (size_t i = 0; good && i < reading->layer_count; i++) {
        Place object = place_member(reading->layers[i], "report");
        good = cJSON_IsNull(object.item) || place_expect_keys(object, keys, error);
    }
    for (const Place *member = members.items; good && member < members.items + members.count;
         member++) {
        size_t key = 0;
        while (key < COUNT_OF(texts) && strcmp(keys[key], member->item->string) != 0)
            key++;
        good = key < COUNT_OF(texts) ? reading_text(reading, *member, texts[key], error)
                                     : load_metrics(reading, *member, error);
    }
    report->axis = report->axis ? report->axis : report->against;
    return good;
}

static bool name_folder(Reading *reading, LoomError *error)
{
    Sweep *sweep = reading->sweep;
    const Assignment *given = reading_take(reading, "output");
    const char *name = basename(sweep->path);
    int length = stem_length(name);
    if (given && (!*given->text || strlen(given->text) > PATH_MAX / 2))
        return PLACE_FAIL(given->place, error, "expected the path of a folder");
    sweep->folder =
        given ? given->text : arena_printf(&sweep->arena, error, "%.*s-results", length, name);
    return sweep->folder;
}

static bool load(Reading *reading, bool parameters_only, LoomError *error)
{
    Sweep *sweep = reading->sweep;
    if (!reading_open(reading, sweep->path, error) || !declare_parameters(reading, error) ||
        !place_expect(reading_key(reading, "about"), cJSON_String, "text", error))
        return false;
    sweep->report.about = cJSON_GetStringValue(reading_key(reading, "about").item);
    return parameters_only ||
           (take_settings(reading, error) && name_folder(reading, error) &&
            load_seeds(reading, error) && load_stages(reading, error) &&
            load_with(reading, error) && load_report(reading, error) &&
            load_paths(reading, "plugins", &sweep->plugins, error) &&
            load_paths(reading, "depends", &sweep->depends, error) &&
            reading_list_runs(reading, error) && pass_on_settings(reading, error));
}

Sweep *sweep_load(const char *path, const PlanRequest *request, LoomError *error)
{
    Sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep || !(sweep->documents = cJSON_CreateArray())) {
        free(sweep);
        loom_fail(error, "out of memory");
        return NULL;
    }
    sweep->name = path;
    sweep->path = shipped_unless_there(SHELF_SWEEPS, path, path, &sweep->arena);
    sweep->given = request->settings;
    sweep->plugins = request->plugins;
    sweep->runs_python = request->plugin_policy.runs_python;
    Reading reading = {sweep, .file_budget = SOURCE_MAX_BYTES, .value_budget = SOURCE_MAX_BYTES};
    if (load(&reading, request->allow_unset, error))
        return sweep;
    sweep_free(sweep);
    return NULL;
}
