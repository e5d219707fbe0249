#include "graph/source.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text_file.h"
#include "graph/nearest.h"

/* cJSON keeps no positions, so valid text is walked once more, token by token, beside its tree. */
typedef struct {
    const char *at, *end;
    int line;
} Cursor;

static bool is_among(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

/* Moves over the next key, value or opening bracket, and returns where that begins. */
static const char *next_token(Cursor *cursor)
{
    const char *at = cursor->at;
    for (; at < cursor->end && (is_among(*at, ",:]}") || (unsigned char)*at <= ' '); at++)
        cursor->line += *at == '\n';
    const char *start = at++;
    if (*start == '"') {
        while (at < cursor->end && *at != '"')
            at += *at == '\\' ? 2 : 1;
        at++;
    } else if (!is_among(*start, "[{")) {
        while (at < cursor->end && (isalnum((unsigned char)*at) || is_among(*at, "+-.")))
            at++;
    }
    cursor->at = at;
    return start;
}

static bool holds_null(const char *at, const char *end)
{
    for (; at < end; at += *at == '\\' ? 2 : 1)
        if (end - at >= 6 && memcmp(at, "\\u0000", 6) == 0)
            return true;
    return false;
}

/* Leaves each item's line in its `valueint`, and a number's own digits in its `valuestring`. */
static bool annotate(Place file, cJSON *item, Cursor *cursor, int depth, LoomError *error)
{
    Place place = place_of(file, item);
    const char *first = next_token(cursor);
    item->valueint = cursor->line;
    const char *token = item->string ? next_token(cursor) : first;
    if (holds_null(first, cursor->at))
        return PLACE_FAIL(place, error, "text may not hold \\u0000");
    if (cJSON_IsNumber(item) && !(item->valuestring = strndup(token, (size_t)(cursor->at - token))))
        return loom_fail(error, "out of memory");
    if (depth > SOURCE_MAX_NESTING)
        return PLACE_FAIL(place, error, "nested more than %d deep", SOURCE_MAX_NESTING);
    if (cJSON_GetArraySize(item) > SOURCE_MAX_MEMBERS)
        return PLACE_FAIL(place, error, "more than %d members", SOURCE_MAX_MEMBERS);
    for (cJSON *member = item->child; member; member = member->next) {
        if (!annotate(file, member, cursor, depth + 1, error))
            return false;
        const cJSON *twin = member->string ? place_member(place, member->string).item : member;
        if (twin != member)
            return PLACE_FAIL(place_of(file, member), error,
                              "this key is repeated; it was first given on line %d",
                              twin->valueint);
    }
    return true;
}

static const char *probable_cause(const char *text, const char *at, const char *end)
{
    const char *before = at;
    while (before > text && isspace((unsigned char)before[-1]))
        before--;
    const char *last = before > text ? before - 1 : "";
    if (at >= end)
        return *last ? "it ends early; is a closing bracket or quote missing?" : "it is empty";
    if (is_among(*at, "/#"))
        return "JSON has no comments; use an \"about\" key";
    if (*at == '\'' || (end - at >= 2 && memcmp(at, "\xE2\x80", 2) == 0))
        return "text goes between plain double quotes, with plain spaces around";
    if (!*last)
        return "it must begin with {";
    if (*last == ',' && is_among(*at, "]}"))
        return "remove the comma before this closing bracket";
    if (is_among(*last, "{[,:"))
        return is_among(*at, ",:]}") ? "a value is missing" : "is a double quote missing?";
    if (*at == '\\')
        return "a backslash in text is written \\\\";
    if (is_among(*at, "]}"))
        return "this bracket closes nothing that is open, or a value is missing";
    return isalpha((unsigned char)*at) ? "a value with a unit or a word needs double quotes"
                                       : "is a comma or a colon missing before this?";
}

/* cJSON stops one byte into whatever stands where a key should. */
static const char *fault_start(const char *text, const char *at, const char *end)
{
    const char *before = at - 1;
    if (at == text || isspace((unsigned char)*before) || is_among(*before, "\",:[{"))
        return at;
    while (before > text && isspace((unsigned char)before[-1]))
        before--;
    bool for_key = before > text && is_among(before[-1], ",{");
    return for_key && at <= end ? at - 1 : at;
}

static void report_syntax(const char *label, const char *text, const char *at, const char *end,
                          LoomError *error)
{
    int line = 1;
    const char *line_start = text;
    for (const char *letter = text; letter < at; letter++) {
        line += *letter == '\n';
        line_start = *letter == '\n' ? letter + 1 : line_start;
    }
    loom_fail(error, "%s:%d:%td: this is not valid JSON: %s", label, line, at - line_start + 1,
              probable_cause(text, at, end));
}

cJSON *source_parse(const char *label, const char *text, size_t bytes, LoomError *error)
{
    if (strlen(text) != bytes) {
        loom_fail(error, "%s: this is not UTF-8 text; expected JSON, saved as UTF-8", label);
        return NULL;
    }
    const char *end = text + bytes;
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
        text += 3;
    const char *stop = text;
    cJSON *root = cJSON_ParseWithOpts(text, &stop, true);
    if (!root) {
        report_syntax(label, text, fault_start(text, stop, end), end, error);
        return NULL;
    }
    if (!annotate((Place){label, root, root}, root, &(Cursor){text, end, 1}, 0, error)) {
        cJSON_Delete(root);
        return NULL;
    }
    return root;
}

cJSON *source_read(const char *path, size_t *budget, LoomError *error)
{
    size_t bytes;
    char *text = whole_file_read(path, *budget, &bytes, error);
    cJSON *root = NULL;
    if (text && bytes > *budget) {
        loom_fail(error,
                  "%s: too large; with the files that it brings in, it may have %d bytes of JSON",
                  path, SOURCE_MAX_BYTES);
    } else if (text) {
        *budget -= bytes;
        root = source_parse(path, text, bytes, error);
    }
    free(text);
    return root;
}

/* Writes the way from `from` down to `item` after the `used` bytes of `path`, if there is one. */
static bool find_path(const cJSON *from, const cJSON *item, char *path, size_t used, size_t room)
{
    int index = 0;
    for (const cJSON *member = from->child; member && from != item; member = member->next) {
        if (member->string)
            snprintf(path + used, room - used, "%s%.64s", used ? "." : "", member->string);
        else
            snprintf(path + used, room - used, "[%d]", index++);
        if (find_path(member, item, path, strlen(path), room))
            return true;
    }
    path[used] = '\0';
    return from == item;
}

const char *place_format(Place place, char room[PLACE_TEXT_BYTES])
{
    char path[192];
    if (place.item && find_path(place.root, place.item, path, 0, sizeof path))
        snprintf(room, PLACE_TEXT_BYTES, "%.300s:%d%s%s", place.label, place.item->valueint,
                 *path ? ": " : "", path);
    else
        snprintf(room, PLACE_TEXT_BYTES, "%.300s", place.label);
    return room;
}

bool place_expect(Place place, int types, const char *what, LoomError *error)
{
    return !place.item || (place.item->type & types) ||
           PLACE_FAIL(place, error, "expected %s", what);
}

bool place_expect_keys(Place place, const char *const *keys, LoomError *error)
{
    if (!place_expect(place, cJSON_Object, "an object, {...}", error))
        return false;
    FOR_MEMBERS (member, place) {
        Nearest nearest = {.wanted = member.item->string};
        const char *const *key = keys;
        for (; *key && strcmp(*key, nearest.wanted) != 0; key++)
            nearest_offer(&nearest, *key);
        if (!*key) {
            nearest_fail(&nearest, error, "unknown key \"%s\"", nearest.wanted);
            return place_blame(member, error);
        }
    }
    return true;
}

const char *place_beside(Place place, const char *path, Arena *arena, LoomError *error)
{
    struct stat status;
    char real[PATH_MAX];
    bool linked = lstat(place.label, &status) == 0 && S_ISLNK(status.st_mode);
    return path_beside(linked && realpath(place.label, real) ? real : place.label, path, arena,
                       error);
}

const char *place_text(Place place, LoomError *error)
{
    if (cJSON_IsBool(place.item))
        return cJSON_IsTrue(place.item) ? "true" : "false";
    bool plain =
        place_expect(place, cJSON_String | cJSON_Number, "text, a number, true or false", error);
    return plain ? place.item->valuestring : NULL;
}
