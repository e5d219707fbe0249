/* The JSON of a graph, sweep, placement or model, which knows where each of its items was written.
 */
#ifndef GRAPH_SOURCE_H
#define GRAPH_SOURCE_H

#include <cJSON.h>
#include <evloom/node.h>

#include "base/memory.h"

enum {
    SOURCE_MAX_BYTES = 1 << 20,
    SOURCE_MAX_NESTING = 16,
    SOURCE_MAX_MEMBERS = 1024,
    PLACE_TEXT_BYTES = 512,
};

/* Where something was written: an item of a file, or a command's argument, which has no item. */
typedef struct {
    const char *label; /* the file's path, or the argument */
    const cJSON *root, *item;
} Place;

/* Refuses repeated keys. Give the result to cJSON_Delete(). */
cJSON *source_parse(const char *label, const char *text, size_t bytes, LoomError *error);

/* Likewise. `budget` is how many bytes may still be read, and goes down. */
cJSON *source_read(const char *path, size_t *budget, LoomError *error);

static inline Place place_of(Place file, const cJSON *item)
{
    return (Place){file.label, file.root, item};
}

/* A member of an object. Its item is NULL if there is none. */
static inline Place place_member(Place object, const char *key)
{
    return place_of(object, cJSON_GetObjectItemCaseSensitive(object.item, key));
}

/* Visits the members of an object or array, if there is one. */
#define FOR_MEMBERS(member, parent)                                                                \
    for (Place member = place_of(parent, (parent).item ? (parent).item->child : NULL);             \
         (member).item; (member).item = (member).item->next)

/* Visits a lone value as if it were a list of one, and a list as it is. */
#define FOR_ONE_OR_MANY(member, parent)                                                            \
    for (Place member = cJSON_IsArray((parent).item) ? place_of(parent, (parent).item->child)      \
                                                     : (parent);                                   \
         (member).item; (member).item = cJSON_IsArray((parent).item) ? (member).item->next : NULL)

/* "FILE:LINE: nodes.thin", or the argument. Returns `room`. */
const char *place_format(Place place, char room[PLACE_TEXT_BYTES]);

/* Puts the place before a cause that is already set, and returns false. */
static inline bool place_blame(Place place, LoomError *error)
{
    char room[PLACE_TEXT_BYTES];
    return loom_fail_in(error, "%s", place_format(place, room));
}

/* Sets the cause as well. */
#define PLACE_FAIL(place, error, ...) (loom_fail(error, __VA_ARGS__), place_blame(place, error))

/* Passes if there is no item, or if it is of one of these cJSON types, which `what` describes. */
bool place_expect(Place place, int types, const char *what, LoomError *error);

/* Passes if there is no item, or if it is an object with only these keys, which end with NULL. */
bool place_expect_keys(Place place, const char *const *keys, LoomError *error);

/* A path that a file spells out starts from where that file really is, if it is behind a link. */
const char *place_beside(Place place, const char *path, Arena *arena, LoomError *error);

/* A string, number or boolean as it was written. */
const char *place_text(Place place, LoomError *error);

#endif
