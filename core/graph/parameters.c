#include "graph/parameters.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "graph/nearest.h"
#include "picture/video_path.h"

bool parameters_declare_one(Parameters *parameters, Place place, LoomError *error)
{
    static const char *const keys[] = {"about", "default", "choices", "when", "otherwise", NULL};
    if (parameters->count == PLAN_MAX_PARAMETERS)
        return PLACE_FAIL(place, error, "more than %d parameters", PLAN_MAX_PARAMETERS);
    parameters->items[parameters->count++] =
        (Parameter){.name = place.item->string, .place = place};
    Place choices = place_member(place, "choices");
    if (!check_name(place.item->string, place, error) || !place_expect_keys(place, keys, error) ||
        !place_expect(place_member(place, "about"), cJSON_String, "text", error) ||
        !place_expect(choices, cJSON_Array, "a list, [...]", error))
        return false;
    FOR_MEMBERS (choice, choices)
        if (!place_text(choice, error))
            return false;
    return true;
}

bool parameters_declare(Parameters *parameters, Place declarations, LoomError *error)
{
    size_t count = (size_t)cJSON_GetArraySize(declarations.item);
    parameters->items = arena_alloc(parameters->arena, count * sizeof(Parameter), error);
    if (!parameters->items || !place_expect(declarations, cJSON_Object, "an object, {...}", error))
        return false;
    FOR_MEMBERS (place, declarations)
        if (!parameters_declare_one(parameters, place, error))
            return false;
    return true;
}

bool parameter_describe(Place place, Arena *arena, PlanParameter *described, LoomError *error)
{
    const char *about = cJSON_GetStringValue(place_member(place, "about").item);
    *described = (PlanParameter){.name = arena_printf(arena, error, "%s", place.item->string),
                                 .about = arena_printf(arena, error, "%s", about ? about : "")};
    Place fallback = place_member(place, "default");
    if (fallback.item) {
        const char *text = cJSON_IsNull(fallback.item) ? "" : place_text(fallback, error);
        const char *other = cJSON_GetStringValue(place_member(place, "otherwise").item);
        bool both = text && *text && other && !strchr(other, '$');
        described->fallback =
            text ? arena_printf(arena, error, "%s%s%s", both ? other : "", both ? " or " : "", text)
                 : NULL;
    }
    return described->name && described->about && (described->fallback || !fallback.item);
}

Parameter *parameters_find(const Parameters *parameters, const char *name)
{
    for (int i = 0; i < parameters->count; i++)
        if (strcmp(parameters->items[i].name, name) == 0)
            return &parameters->items[i];
    return NULL;
}

static Parameter *require(const Parameters *parameters, const char *name, Place place,
                          LoomError *error)
{
    Parameter *parameter = parameters_find(parameters, name);
    if (!parameter) {
        Nearest nearest = {.wanted = name};
        for (int i = 0; i < parameters->count; i++)
            nearest_offer(&nearest, parameters->items[i].name);
        nearest_fail(&nearest, error, "there is no parameter \"%s\"", name);
        place_blame(place, error);
    }
    return parameter;
}

bool parameters_give(Parameters *parameters, const char *name, Value value, LoomError *error)
{
    Parameter *parameter = require(parameters, name, value.place, error);
    if (parameter && value.text) {
        parameter->given = true;
        parameter->value = *value.text ? value : (Value){.place = value.place};
    }
    return parameter;
}

/* Also gives the value the spelling of the choice. */
static bool check_choice(Parameter *parameter, LoomError *error)
{
    Value *value = &parameter->value;
    Place choices = place_member(parameter->place, "choices");
    if (!choices.item || !value->text || value->pending)
        return true;
    Nearest nearest = {.wanted = value->text};
    FOR_MEMBERS (choice, choices) {
        const char *text = place_text(choice, error);
        if (strcasecmp(text, value->text) == 0) {
            value->text = text;
            return true;
        }
        nearest_offer(&nearest, text);
    }
    nearest_fail(&nearest, error, "\"%.300s\" is not a choice for %s", value->text,
                 parameter->name);
    return place_blame(value->place, error);
}

bool parameters_settle(Parameters *parameters, bool allow_pending, Place blamed, LoomError *error)
{
    char missing[700] = "";
    for (; parameters->settled < parameters->count; parameters->settled++) {
        Parameter *parameter = &parameters->items[parameters->settled];
        Place fallback = place_member(parameter->place, "default");
        Place otherwise = place_member(parameter->place, "otherwise");
        Value value;
        bool usual = true;
        if (!parameters_keep(parameters, parameter->place, &usual, error) ||
            !parameters_expand(parameters, usual ? fallback : otherwise, &value, error))
            return false;
        if (!parameter->given)
            parameter->value = value;
        if (!parameter->value.text && !fallback.item) {
            const char *about = cJSON_GetStringValue(place_member(parameter->place, "about").item);
            char item[200];
            snprintf(item, sizeof item, "%s=... (%s)", parameter->name, about ? about : "required");
            list_append(missing, sizeof missing, item);
            parameter->value.pending = true;
            parameter->value.text =
                arena_printf(parameters->arena, error, "${%s}", parameter->name);
            if (!parameter->value.text)
                return false;
        }
        if (!check_choice(parameter, error))
            return false;
    }
    return !*missing || allow_pending || PLACE_FAIL(blamed, error, "give %s", missing);
}

/* Reads the "${name}" at `*at` and moves past it. */
static const Parameter *read_reference(const Parameters *parameters, const char **at, Place place,
                                       LoomError *error)
{
    const char *name = *at + strlen("${");
    size_t length = strcspn(name, "}");
    if (!name[length]) {
        loom_fail(error, "\"${\" has no closing \"}\"; a plain dollar sign is written \"$$\"");
        place_blame(place, error);
        return NULL;
    }
    char copy[PLAN_MAX_NAME + 2];
    snprintf(copy, sizeof copy, "%.*s", (int)length, name);
    *at = name + length + 1;
    Parameter *parameter = require(parameters, copy, place, error);
    if (parameter)
        parameter->read |= !parameters->muted;
    if (parameter && parameter >= parameters->items + parameters->settled) {
        loom_fail(error, "a default may use only earlier parameters, and \"%s\" is not one", copy);
        place_blame(place, error);
        return NULL;
    }
    return parameter;
}

bool parameters_expand(const Parameters *parameters, Place place, Value *value, LoomError *error)
{
    *value = (Value){.place = place};
    if (!place.item || cJSON_IsNull(place.item))
        return true;
    const char *at = place_text(place, error);
    if (!at)
        return false;
    if (*at == '$' && parameters_find(parameters, at + 1))
        return PLACE_FAIL(place, error, "a parameter needs braces; did you mean \"${%s}\"?",
                          at + 1);
    char text[PLAN_MAX_TEXT + 1] = "";
    size_t used = 0;
    bool unset = false;
    while (*at && used < sizeof text) {
        if (at[0] != '$' || at[1] != '{') {
            text[used++] = *at;
            at += at[0] == '$' && at[1] == '$' ? 2 : 1;
            continue;
        }
        const Parameter *parameter = read_reference(parameters, &at, place, error);
        if (!parameter)
            return false;
        unset |= !parameter->value.text;
        value->pending |= parameter->value.pending;
        value->setting = used || *at ? NULL : parameter->value.setting;
        if (parameter->value.text)
            used += (size_t)snprintf(text + used, sizeof text - used, "%s", parameter->value.text);
    }
    if (used >= sizeof text)
        return PLACE_FAIL(place, error, "a value may have %d bytes", PLAN_MAX_TEXT);
    if (used > *parameters->budget)
        return PLACE_FAIL(place, error, "too large; a graph's values may have %d bytes in all",
                          SOURCE_MAX_BYTES);
    *parameters->budget -= used;
    return unset || (value->text = arena_printf(parameters->arena, error, "%s", text));
}

static bool matches(const char *pattern, const char *value)
{
    return strcmp(pattern, "@video") == 0 ? is_video_path(value)
                                          : fnmatch(pattern, value, FNM_CASEFOLD) == 0;
}

/* Whether every parameter that the condition names matches one of its patterns. */
static bool holds(const Parameters *parameters, Place condition, bool *all, LoomError *error)
{
    if (!place_expect(condition, cJSON_Object, "{\"PARAMETER\": [\"PATTERN\", ...]}", error))
        return false;
    *all = true;
    FOR_MEMBERS (test, condition) {
        Parameter *parameter = require(parameters, test.item->string, test, error);
        if (!parameter)
            return false;
        parameter->read = true;
        bool any = false;
        FOR_ONE_OR_MANY (pattern, test) {
            const char *text = place_text(pattern, error);
            if (!text)
                return false;
            any |= parameter->value.text && !parameter->value.pending &&
                   matches(text, parameter->value.text);
        }
        *all &= any;
    }
    return true;
}

bool parameters_keep(const Parameters *parameters, Place node, bool *kept, LoomError *error)
{
    Place unless = place_member(node, "unless");
    bool barred = false;
    if (!holds(parameters, place_member(node, "when"), kept, error) ||
        (unless.item && !holds(parameters, unless, &barred, error)))
        return false;
    *kept &= !barred;
    return true;
}
