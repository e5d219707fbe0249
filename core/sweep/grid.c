/* From a sweep's methods, levels, grids and seeds to its runs. */
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "graph/nearest.h"
#include "graph/options.h"
#include "sweep/reading.h"

/* A setting with the values that it takes in turn. */
typedef struct {
    const char *name;
    Place place;
    TextList values;
    size_t at;
} Dimension;

typedef struct {
    Reading *reading;
    Dimension dimensions[SWEEP_MAX_SETTINGS]; /* the sweep's, then those of the method in hand */
    size_t dimension_count;
    Dimension levels, baselines;
    Parameter *level;
    Assignments scratch;
} Lister;

static bool add_value(Dimension *dimension, const char *text, Place place, LoomError *error)
{
    for (size_t i = 0; i < dimension->values.count; i++)
        if (strcmp(dimension->values.items[i], text) == 0)
            return PLACE_FAIL(place, error, "\"%.300s\" is listed twice", text);
    ((const char **)dimension->values.items)[dimension->values.count++] = text;
    return true;
}

static bool split_values(Reading *reading, const Assignment *given, Dimension *dimension,
                         LoomError *error)
{
    Arena *arena = &reading->sweep->arena;
    char *rest = arena_printf(arena, error, "%s", given->text);
    *dimension = (Dimension){.name = given->name, .place = given->place};
    dimension->values.items = arena_alloc(arena, SOURCE_MAX_MEMBERS * sizeof(char *), error);
    bool good = rest && dimension->values.items;
    while (good && rest)
        good = dimension->values.count < SOURCE_MAX_MEMBERS
                   ? add_value(dimension, strsep(&rest, ","), given->place, error)
                   : PLACE_FAIL(given->place, error, "more than %d values", SOURCE_MAX_MEMBERS);
    return good;
}

static bool read_values(Reading *reading, Place list, Dimension *dimension, LoomError *error)
{
    size_t bytes = (size_t)cJSON_GetArraySize(list.item) * sizeof(char *);
    *dimension = (Dimension){.name = list.item->string, .place = list};
    if (!place_expect(list, cJSON_Array, "a list of values, [...]", error) ||
        !(dimension->values.items = arena_alloc(&reading->sweep->arena, bytes, error)))
        return false;
    FOR_MEMBERS (place, list) {
        const char *text = "";
        if ((!cJSON_IsNull(place.item) && !reading_text(reading, place, &text, error)) ||
            (text && !add_value(dimension, text, place, error)))
            return false;
    }
    return dimension->values.count || PLACE_FAIL(list, error, "this list has no values");
}

static bool add_dimension(Lister *lister, Place list, LoomError *error)
{
    if (lister->dimension_count == SWEEP_MAX_SETTINGS)
        return PLACE_FAIL(list, error, "more than %d settings", SWEEP_MAX_SETTINGS);
    Dimension *dimension = &lister->dimensions[lister->dimension_count++];
    const Assignment *given = reading_take(lister->reading, list.item->string);
    return given ? split_values(lister->reading, given, dimension, error)
                 : read_values(lister->reading, list, dimension, error);
}

/* Moves to the grids' next point, as a counter does. False once it is back at the first. */
static bool advance(Lister *lister)
{
    for (size_t i = lister->dimension_count; i-- > 0;) {
        Dimension *dimension = &lister->dimensions[i];
        if ((dimension->at = (dimension->at + 1) % dimension->values.count))
            return true;
    }
    return false;
}

static bool is_setting(Place member)
{
    return strcmp(member.item->string, "about") != 0 && strcmp(member.item->string, "grid") != 0;
}

/* Whether the method has a list of values, or uses ${level}. */
static bool check_levels(const Lister *lister, Place method, bool *levelled, LoomError *error)
{
    size_t levels = lister->levels.values.count;
    FOR_MEMBERS (member, method) {
        bool listed = cJSON_IsArray(member.item);
        const char *text = cJSON_GetStringValue(member.item);
        if (!is_setting(member) || (!listed && !(text && strstr(text, "${level}"))))
            continue;
        *levelled = true;
        if (!levels)
            return PLACE_FAIL(member, error, "this goes by level, and the sweep has no \"levels\"");
        if (listed && (size_t)cJSON_GetArraySize(member.item) != levels)
            return PLACE_FAIL(member, error, "expected %zu values, one for each level", levels);
    }
    return true;
}

/* It depends on the run's seed and level and on the setting's name, and so on no other method. */
static double lot_of(const Run *run, const char *name)
{
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), run->seed);
    return loom_uniform(key, run->level ? XXH3_64bits(run->level, strlen(run->level)) : 0);
}

static bool draw(Lister *lister, const Run *run, Assignment *drawn, LoomError *error)
{
    static const char *const keys[] = {"uniform", "below", NULL};
    static const LoomOption whole = {.type = LOOM_OPTION_INTEGER, .min = 1, .max = 1e15};
    Arena *arena = &lister->reading->sweep->arena;
    Place range = place_member(drawn->place, "uniform"),
          bound = place_member(drawn->place, "below");
    if (!place_expect_keys(drawn->place, keys, error))
        return false;
    double lot = lot_of(run, drawn->name);
    double low = cJSON_GetNumberValue(cJSON_GetArrayItem(range.item, 0));
    double span = cJSON_GetNumberValue(cJSON_GetArrayItem(range.item, 1)) - low;
    if (!bound.item && cJSON_GetArraySize(range.item) == 2 && isfinite(span) && span > 0)
        return (drawn->text = arena_printf(arena, error, "%.6g", low + lot * span));
    if (range.item || !bound.item)
        return PLACE_FAIL(drawn->place, error,
                          "expected {\"uniform\": [LOW, HIGH]} or {\"below\": NUMBER_OR_SETTING}");
    const char *text = place_text(bound, error);
    const Assignment *other = text ? assignments_find(lister->scratch, text) : NULL;
    int64_t count;
    if (text && !option_parse(&whole, other ? other->text : text, &count, &(LoomError){0}))
        return PLACE_FAIL(bound, error, "expected a count, or an earlier setting that is one");
    return text && (drawn->text = arena_printf(arena, error, "%.0f", floor(lot * (double)count)));
}

static bool vary(Lister *lister, Assignment assignment, LoomError *error)
{
    const Assignment *given = assignments_find(lister->reading->given, assignment.name);
    if (given && !given->used)
        return PLACE_FAIL(given->place, error, "the sweep's methods set this themselves");
    if (assignments_find(lister->scratch, assignment.name))
        return PLACE_FAIL(assignment.place, error, "a grid sets this too");
    return assignments_put(&lister->scratch, assignment, error);
}

static bool vary_by_method(Lister *lister, const Run *run, Place member, LoomError *error)
{
    Assignment assignment = {.name = member.item->string, .place = member};
    if (cJSON_IsArray(member.item))
        assignment.place.item = cJSON_GetArrayItem(member.item, (int)lister->levels.at);
    return (cJSON_IsObject(assignment.place.item)
                ? draw(lister, run, &assignment, error)
                : reading_text(lister->reading, assignment.place, &assignment.text, error)) &&
           vary(lister, assignment, error);
}

static bool add_run(Lister *lister, Place method, Run run, LoomError *error)
{
    Sweep *sweep = lister->reading->sweep;
    if (sweep->runs.count == SWEEP_MAX_RUNS)
        return loom_fail(error, "%.800s: more than the limit of %d runs", sweep->path,
                         SWEEP_MAX_RUNS);
    lister->scratch.count = 0;
    lister->level->value.text = run.level;
    for (size_t i = 0; i < lister->dimension_count; i++) {
        const Dimension *dimension = &lister->dimensions[i];
        Assignment assignment = {dimension->name, dimension->values.items[dimension->at],
                                 .place = dimension->place};
        if (!vary(lister, assignment, error))
            return false;
    }
    FOR_MEMBERS (member, method)
        if (is_setting(member) && !vary_by_method(lister, &run, member, error))
            return false;
    size_t bytes = lister->scratch.count * sizeof(Assignment);
    run.varied = (Assignments){arena_alloc(&sweep->arena, bytes, error), lister->scratch.count};
    return run.varied.items && memcpy(run.varied.items, lister->scratch.items, bytes) &&
           LIST_ADD(&sweep->runs, run, error);
}

static bool is_named(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool add_variant(Lister *lister, Place method, const char *name, bool levelled,
                        LoomError *error)
{
    Sweep *sweep = lister->reading->sweep;
    bool baseline = false;
    for (size_t i = 0; i < lister->baselines.values.count; i++)
        baseline |= is_named(lister->baselines.values.items[i], name);
    for (size_t i = 0; name && i < lister->dimension_count; i++) {
        const Dimension *dimension = &lister->dimensions[i];
        name = arena_printf(&sweep->arena, error, "%.300s%s%.100s=%.200s", name, *name ? ", " : "",
                            dimension->name, dimension->values.items[dimension->at]);
    }
    Dimension *levels = &lister->levels;
    Variant variant = {name, sweep->runs.count, levelled ? levels->values.count : 0, baseline};
    Run run = {.variant = sweep->variants.count};
    bool good = name && LIST_ADD(&sweep->variants, variant, error);
    for (levels->at = 0; good && levels->at < (levelled ? variant.levels : 1); levels->at++) {
        run.level = levelled ? levels->values.items[levels->at] : NULL;
        for (run.seed = 0; good && run.seed < sweep->seeds; run.seed++)
            good = add_run(lister, method, run, error);
    }
    return good;
}

static bool add_method(Lister *lister, Place method, const char *name, LoomError *error)
{
    size_t shared = lister->dimension_count;
    Place grid = place_member(method, "grid");
    bool levelled = false;
    if (!place_expect(method, cJSON_Object, "its settings, {\"NAME\": VALUE, ...}", error) ||
        !place_expect(grid, cJSON_Object, "{\"NAME\": [VALUE, ...], ...}", error) ||
        !check_levels(lister, method, &levelled, error))
        return false;
    lister->level->value.text = NULL;
    FOR_MEMBERS (list, grid)
        if (!add_dimension(lister, list, error))
            return false;
    do {
        if (!add_variant(lister, method, name, levelled, error))
            return false;
    } while (advance(lister));
    lister->dimension_count = shared;
    return true;
}

/* A method's key may use parameters. While one of them is unset there is no such method. */
static bool name_method(Reading *reading, Place method, const char **name, LoomError *error)
{
    cJSON key = {.type = cJSON_String, .valuestring = method.item->string};
    return reading_text(reading, (Place){"its name", &key, &key}, name, error) ||
           place_blame(method, error);
}

/* A caller's own "density" could not be told from the sweep's. */
static bool check_new_name(const char **names, size_t index, Place method, LoomError *error)
{
    for (size_t i = 0; names[index] && i < index; i++)
        if (names[i] && strcmp(names[i], names[index]) == 0)
            return PLACE_FAIL(method, error, "two methods are called \"%.300s\"; rename one",
                              names[i]);
    return true;
}

/* Leaves only the names that the caller's methods=A,B asks for, if it was given. */
static bool choose_methods(Reading *reading, const char **names, size_t count, LoomError *error)
{
    const Assignment *given = reading_take(reading, "methods");
    Dimension patterns;
    if (!given)
        return true;
    bool *chosen = arena_alloc(&reading->sweep->arena, count, error);
    if (!chosen || !split_values(reading, given, &patterns, error))
        return false;
    for (size_t at = 0; at < patterns.values.count; at++) {
        Nearest nearest = {.wanted = patterns.values.items[at]};
        bool found = false;
        for (size_t i = 0; i < count; i++) {
            if (names[i] && is_named(nearest.wanted, names[i]))
                found = chosen[i] = true;
            else if (names[i])
                nearest_offer(&nearest, names[i]);
        }
        if (!found)
            return nearest_fail(&nearest, error, "there is no method \"%s\"", nearest.wanted) ||
                   place_blame(given->place, error);
    }
    for (size_t i = 0; i < count; i++)
        names[i] = chosen[i] ? names[i] : NULL;
    return true;
}

static bool add_methods(Lister *lister, Places methods, LoomError *error)
{
    Reading *reading = lister->reading;
    const char **names = arena_alloc(&reading->sweep->arena, methods.count * sizeof *names, error);
    bool good = names;
    for (size_t i = 0; good && i < methods.count; i++)
        good = name_method(reading, methods.items[i], &names[i], error) &&
               check_new_name(names, i, methods.items[i], error);
    good = good && choose_methods(reading, names, methods.count, error);

    /* Only methods have a level. */
    Parameters *parameters = &reading->parameters;
    lister->level = &parameters->items[parameters->count];
    *lister->level = (Parameter){.name = "level"};
    parameters->settled = ++parameters->count;
    if (good && !methods.count && lister->levels.values.count)
        return PLACE_FAIL(lister->levels.place, error, "levels need \"methods\" that use them");
    if (!methods.count)
        return good && add_method(lister, (Place){0}, "", error);
    for (size_t i = 0; good && i < methods.count; i++)
        good = !names[i] || add_method(lister, methods.items[i], names[i], error);
    return good && (reading->sweep->runs.count ||
                    PLACE_FAIL(reading_key(reading, "methods"), error, "no method is left to run"));
}

bool reading_list_runs(Reading *reading, LoomError *error)
{
    Lister lister = {.reading = reading};
    Place levels = reading_key(reading, "levels");
    Assignment baselines = {"baselines", reading->sweep->report.baselines,
                            .place = reading_key(reading, "report")};
    Places grid, methods;
    bool good = reading_members(reading, "grid", &grid, error) &&
                reading_members(reading, "methods", &methods, error) &&
                assignments_new(reading, &lister.scratch, error) &&
                (!baselines.text || split_values(reading, &baselines, &lister.baselines, error)) &&
                (!levels.item || read_values(reading, levels, &lister.levels, error));
    for (size_t i = 0; good && i < grid.count; i++)
        good = add_dimension(&lister, grid.items[i], error);
    return good && add_methods(&lister, methods, error);
}
