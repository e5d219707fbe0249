#include "sweep/reading.h"

#include <string.h>

#include "base/shipped.h"

static bool open_layer(Reading *reading, const char *path, LoomError *error)
{
    static const char *const keys[] = {
        "$schema", "title", "about", "extends", "parameters", "plugins", "depends", "graph",
        "stages",  "with",  "seeds", "grid",    "levels",     "methods", "report",  NULL};
    cJSON *root = source_read(path, &reading->file_budget, error);
    if (!root)
        return false;
    cJSON_AddItemToArray(reading->sweep->documents, root);
    Place file = reading->layers[reading->layer_count++] = (Place){path, root, root};
    if (place_member(file, "nodes").item)
        return loom_fail(error, "%.800s is a graph; a sweep is a file that names one as \"graph\"",
                         path);
    return place_expect_keys(file, keys, error);
}

bool reading_open(Reading *reading, const char *path, LoomError *error)
{
    if (!open_layer(reading, path, error))
        return false;
    for (Place base;
         (base = place_member(reading->layers[reading->layer_count - 1], "extends")).item;) {
        if (reading->layer_count == SWEEP_MAX_LAYERS)
            return PLACE_FAIL(base, error,
                              "files extend each other in a loop, or more than %d deep",
                              SWEEP_MAX_LAYERS);
        const char *name = base.item->valuestring;
        if (!place_expect(base, cJSON_String, "the path or name of a sweep", error) ||
            !(path = place_beside(base, name, &reading->sweep->arena, error)))
            return false;
        size_t before = reading->layer_count;
        path = shipped_unless_copied(SHELF_SWEEPS, path, name, base.label, reading->sweep->path,
                                     &reading->sweep->arena);
        if (!open_layer(reading, path, error))
            return reading->layer_count == before && place_blame(base, error);
    }
    return true;
}

Place reading_key(const Reading *reading, const char *key)
{
    for (size_t i = 0; i < reading->layer_count; i++) {
        Place place = place_member(reading->layers[i], key);
        if (place.item)
            return cJSON_IsNull(place.item) ? place_of(place, NULL) : place;
    }
    return place_of(reading->layers[0], NULL);
}

/* A null takes the member away. */
static void lay_over(Places *members, Place member)
{
    size_t i = 0;
    while (i < members->count && strcmp(members->items[i].item->string, member.item->string) != 0)
        i++;
    if (!cJSON_IsNull(member.item)) {
        members->items[i] = member;
        members->count += i == members->count;
    } else if (i < members->count) {
        memmove(members->items + i, members->items + i + 1, (--members->count - i) * sizeof member);
    }
}

bool reading_members(Reading *reading, const char *key, Places *members, LoomError *error)
{
    size_t most = 0;
    for (size_t i = 0; i < reading->layer_count; i++)
        most += (size_t)cJSON_GetArraySize(place_member(reading->layers[i], key).item);
    *members = (Places){arena_alloc(&reading->sweep->arena, most * sizeof(Place), error), 0};
    for (size_t i = reading->layer_count; members->items && i-- > 0;) {
        Place object = place_member(reading->layers[i], key);
        if (!place_expect(object, cJSON_Object | cJSON_NULL, "an object, {...}", error))
            return false;
        if (cJSON_IsNull(object.item))
            members->count = 0;
        FOR_MEMBERS (member, object)
            lay_over(members, member);
    }
    return members->items;
}

bool reading_text(Reading *reading, Place place, const char **text, LoomError *error)
{
    /* The same text is filled in for each run, so it is the limit of runs that bounds them all. */
    reading->value_budget = SOURCE_MAX_BYTES;
    Value value;
    bool good = parameters_expand(&reading->parameters, place, &value, error);
    *text = value.text;
    return good;
}

bool reading_path(Reading *reading, Place place, const char **path, LoomError *error)
{
    if (!place_expect(place, cJSON_String, "a path", error) ||
        !reading_text(reading, place, path, error))
        return false;
    return !*path || strncmp(place.item->valuestring, "${", 2) == 0 ||
           (*path = place_beside(place, *path, &reading->sweep->arena, error));
}

bool assignments_new(Reading *reading, Assignments *assignments, LoomError *error)
{
    size_t bytes = SWEEP_MAX_SETTINGS * sizeof(Assignment);
    *assignments = (Assignments){arena_alloc(&reading->sweep->arena, bytes, error), 0};
    return assignments->items;
}

bool assignments_put(Assignments *assignments, Assignment assignment, LoomError *error)
{
    if (!*assignment.name || strchr(assignment.name, '='))
        return PLACE_FAIL(assignment.place, error, "expected a parameter's name, or NODE.OPTION");
    if (strcmp(assignment.name, "seed") == 0)
        return PLACE_FAIL(assignment.place, error,
                          "each run gets a seed of its own; \"seeds\" says how many there are");
    if (!strcmp(assignment.name, "train.resume") || !strcmp(assignment.name, "train.overwrite"))
        return PLACE_FAIL(assignment.place, error, "a sweep resumes its trainings by itself");
    if (!assignment.text)
        return true;
    Assignment *slot = assignments_find(*assignments, assignment.name);
    if (!slot && assignments->count == SWEEP_MAX_SETTINGS)
        return PLACE_FAIL(assignment.place, error, "more than %d settings", SWEEP_MAX_SETTINGS);
    *(slot ? slot : &assignments->items[assignments->count++]) = assignment;
    return true;
}

const Assignment *reading_take(const Reading *reading, const char *name)
{
    Assignment *given = assignments_find(reading->given, name);
    if (given)
        given->used = true;
    return given;
}
