#include "graph/options.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "graph/nearest.h"

typedef union {
    bool on;
    int64_t integer;
    double number;
    LoomSensor size;
    int choice;
    const char *text;
} Field;

static const struct {
    const char *name;
    int64_t microseconds;
} units[] = {{"h", 3600000000}, {"min", 60000000}, {"s", 1000000},
             {"ms", 1000},      {"us", 1},         {"µs", 1}};

static size_t field_bytes(LoomOptionType type)
{
    switch (type) {
    case LOOM_OPTION_SWITCH:
        return sizeof(bool);
    case LOOM_OPTION_INTEGER:
    case LOOM_OPTION_DURATION:
        return sizeof(int64_t);
    case LOOM_OPTION_NUMBER:
        return sizeof(double);
    case LOOM_OPTION_SIZE:
        return sizeof(LoomSensor);
    case LOOM_OPTION_CHOICE:
        return sizeof(int);
    default:
        return sizeof(const char *);
    }
}

int option_count(const LoomNodeType *type)
{
    int count = 0;
    while (type->options && type->options[count].name)
        count++;
    return count;
}

int option_index(const LoomNodeType *type, const char *name)
{
    for (int i = option_count(type) - 1; i >= 0; i--)
        if (strcmp(type->options[i].name, name) == 0)
            return i;
    return -1;
}

int option_find(const LoomNodeType *type, const char *name, LoomError *error)
{
    int index = option_index(type, name);
    if (index < 0) {
        Nearest nearest = {.wanted = name};
        for (int i = 0; i < option_count(type); i++)
            nearest_offer(&nearest, type->options[i].name);
        nearest_fail(&nearest, error, "%s has no option \"%s\"", type->name, name);
    }
    return index;
}

bool next_alternative(const char **list, char room[OPTION_TEXT_BYTES])
{
    if (!*list || !**list)
        return false;
    size_t length = strcspn(*list, "|");
    *stpncpy(room, *list, MIN(length, OPTION_TEXT_BYTES - 1)) = '\0';
    *list += length + ((*list)[length] == '|');
    return true;
}

static bool find_alternative(const char *list, const char *text, int *index)
{
    char name[OPTION_TEXT_BYTES];
    for (*index = 0; next_alternative(&list, name); ++*index)
        if (strcasecmp(name, text) == 0)
            return true;
    return false;
}

/* Reads a decimal number, and returns what follows it, or NULL. */
static const char *read_number(const char *text, long double *wide, double *narrow)
{
    char *end = NULL;
    *wide = strtold(text, &end);
    *narrow = strtod(text, &end);
    bool decimal = strspn(text, " +-.0123456789eE") >= (size_t)(end - text);
    return end > text && decimal && isfinite(*narrow) ? end + strspn(end, " ") : NULL;
}

static bool is_ranged(const LoomOption *option)
{
    return option->min != 0 || option->max != 0;
}

static bool in_range(const LoomOption *option, double value)
{
    return !is_ranged(option) || (value >= option->min && value <= option->max);
}

static int64_t unit_microseconds(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(name, units[i].name) == 0)
            return units[i].microseconds;
    return 0;
}

/* A long double holds every int64_t, and so an epoch time to the microsecond. */
static bool parse_whole(const LoomOption *option, const char *text, int64_t *whole)
{
    long double value;
    double rough;
    const char *rest = read_number(text, &value, &rough);
    if (!rest)
        return false;
    long double slack = 0;
    if (option->type == LOOM_OPTION_DURATION && (*rest || value != 0)) {
        if (!unit_microseconds(rest))
            return false;
        value *= unit_microseconds(rest);
        slack = 1e-3L;
    } else if (*rest) {
        return false;
    }
    if (fabsl(value) > INT64_MAX || fabsl(value - rintl(value)) > slack)
        return false;
    *whole = llrintl(value);
    return in_range(option, (double)*whole);
}

static bool parse_size(const LoomOption *option, const char *text, LoomSensor *size)
{
    char *rest;
    long width = strtol(text, &rest, 10);
    rest += strspn(rest, " ");
    if (strncmp(rest, "×", strlen("×")) == 0)
        rest += strlen("×");
    else if (*rest == 'x' || *rest == 'X')
        rest++;
    else
        return false;
    long height = strtol(rest, &rest, 10);
    *size = (LoomSensor){(int32_t)width, (int32_t)height};
    return !*rest && MIN(width, height) >= 1 && MAX(width, height) <= LOOM_MAX_SIDE &&
           in_range(option, size->width) && in_range(option, size->height);
}

/* Pipes and devices have no extension to go by. Files in /dev/shm do. */
static bool is_path_for(const LoomOption *option, const char *text)
{
    bool device = strncmp(text, "/dev/", strlen("/dev/")) == 0 && !strchr(text, '.');
    return *text && (!option->extensions || has_extension(text, option->extensions) ||
                     strcmp(text, "-") == 0 || device);
}

static bool parse_field(const LoomOption *option, const char *text, Field *field)
{
    long double wide;
    const char *rest;
    int index;
    switch (option->type) {
    case LOOM_OPTION_SWITCH:
        field->on = find_alternative("true|yes|on|1", text, &index);
        return field->on || find_alternative("false|no|off|0", text, &index);
    case LOOM_OPTION_INTEGER:
    case LOOM_OPTION_DURATION:
        return parse_whole(option, text, &field->integer);
    case LOOM_OPTION_NUMBER:
        rest = read_number(text, &wide, &field->number);
        return rest && !*rest && in_range(option, field->number);
    case LOOM_OPTION_SIZE:
        return parse_size(option, text, &field->size);
    case LOOM_OPTION_CHOICE:
        return find_alternative(option->choices, text, &field->choice);
    default:
        field->text = text;
        return option->type == LOOM_OPTION_TEXT || is_path_for(option, text);
    }
}

static bool may_be_empty(const LoomOption *option)
{
    return option->fallback && !*option->fallback;
}

bool option_parse(const LoomOption *option, const char *text, void *state, LoomError *error)
{
    Field field = {.integer = 0};
    if ((!*text && may_be_empty(option)) || parse_field(option, text, &field)) {
        if (state)
            memcpy((char *)state + option->offset, &field, field_bytes(option->type));
        return true;
    }
    char room[OPTION_TEXT_BYTES];
    if (option->type != LOOM_OPTION_CHOICE)
        return loom_fail(error, "expected %s, not \"%.300s\"", option_expectation(option, room),
                         text);
    Nearest nearest = {.wanted = text};
    for (const char *list = option->choices; next_alternative(&list, room);)
        nearest_offer(&nearest, room);
    return nearest_fail(&nearest, error, "\"%.300s\" is not a choice", text);
}

bool options_apply(const LoomNodeType *type, const char *const *values, void *state,
                   LoomError *error)
{
    for (int i = 0; i < option_count(type); i++) {
        const LoomOption *option = &type->options[i];
        const char *text = values[i] ? values[i] : option->fallback;
        if (!text)
            return loom_fail(error, "the option \"%s\" (%s) needs a value", option->name,
                             option->about);
        if (!option_parse(option, text, state, error))
            return loom_fail_in(error, "%s", option->name);
    }
    return true;
}

/* The fewest digits that give the same number back. */
static const char *format_number(double number, char *room, size_t bytes)
{
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(room, bytes, "%.*g", digits, number);
        if (strtod(room, NULL) == number)
            break;
    }
    return room;
}

static const char *format_duration(int64_t microseconds, char *room, size_t bytes)
{
    size_t unit = 0;
    while (microseconds % units[unit].microseconds)
        unit++;
    snprintf(room, bytes, "%" PRId64 "%s", microseconds / units[unit].microseconds,
             microseconds ? units[unit].name : "s");
    return room;
}

const char *option_format(const LoomOption *option, const void *state, char room[OPTION_TEXT_BYTES])
{
    Field field = {.integer = 0};
    memcpy(&field, (const char *)state + option->offset, field_bytes(option->type));
    const char *list = option->choices;
    if (may_be_empty(option) && field.integer == 0 && !list)
        return "";
    switch (option->type) {
    case LOOM_OPTION_SWITCH:
        return field.on ? "true" : "false";
    case LOOM_OPTION_INTEGER:
        snprintf(room, OPTION_TEXT_BYTES, "%" PRId64, field.integer);
        return room;
    case LOOM_OPTION_NUMBER:
        return format_number(field.number, room, OPTION_TEXT_BYTES);
    case LOOM_OPTION_DURATION:
        return format_duration(field.integer, room, OPTION_TEXT_BYTES);
    case LOOM_OPTION_SIZE:
        snprintf(room, OPTION_TEXT_BYTES, "%dx%d", field.size.width, field.size.height);
        return room;
    case LOOM_OPTION_CHOICE:
        for (int i = 0; i <= field.choice; i++)
            next_alternative(&list, room);
        return room;
    default:
        return field.text ? field.text : "";
    }
}

static const char *describe_range(const LoomOption *option, const char *what, char *room)
{
    char ends[2][32];
    const double limits[] = {option->min, option->max};
    for (int i = 0; i < 2; i++) {
        if (option->type == LOOM_OPTION_DURATION && fabs(limits[i]) < 0x1p62)
            format_duration((int64_t)limits[i], ends[i], sizeof ends[i]);
        else
            format_number(limits[i], ends[i], sizeof ends[i]);
    }
    if (!is_ranged(option))
        snprintf(room, OPTION_TEXT_BYTES, "%s", what);
    else if (option->max >= 0x1p62)
        snprintf(room, OPTION_TEXT_BYTES, "%s of at least %s", what, ends[0]);
    else
        snprintf(room, OPTION_TEXT_BYTES, "%s from %s to %s", what, ends[0], ends[1]);
    return room;
}

static const char *describe_list(const char *what, const char *list, char *room)
{
    size_t used = (size_t)snprintf(room, OPTION_TEXT_BYTES, "%s", what);
    for (char item[OPTION_TEXT_BYTES]; next_alternative(&list, item);)
        list_append(room + used, OPTION_TEXT_BYTES - used, item);
    return room;
}

const char *option_expectation(const LoomOption *option, char room[OPTION_TEXT_BYTES])
{
    switch (option->type) {
    case LOOM_OPTION_SWITCH:
        return describe_list("true or false", NULL, room);
    case LOOM_OPTION_INTEGER:
        return describe_range(option, "a whole number", room);
    case LOOM_OPTION_NUMBER:
        return describe_range(option, "a number", room);
    case LOOM_OPTION_DURATION:
        return describe_range(option, "a time with its unit (us, ms, s, min, h)", room);
    case LOOM_OPTION_SIZE:
        return describe_range(is_ranged(option) ? option
                                                : &(LoomOption){.min = 1, .max = LOOM_MAX_SIDE},
                              "a size, WIDTHxHEIGHT, with sides", room);
    case LOOM_OPTION_CHOICE:
        return describe_list("one of ", option->choices, room);
    case LOOM_OPTION_TEXT:
        return describe_list("text", NULL, room);
    default:
        return describe_list(option->extensions ? "a path ending in " : "a path",
                             option->extensions, room);
    }
}
