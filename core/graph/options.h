/* From the text of an option to its field in a node's state. */
#ifndef GRAPH_OPTIONS_H
#define GRAPH_OPTIONS_H

#include <evloom/node.h>

int option_count(const LoomNodeType *type);

/* The row of the type's table that has this name, or -1. */
int option_index(const LoomNodeType *type, const char *name);

/* As option_index(), but a failure suggests the nearest name. */
int option_find(const LoomNodeType *type, const char *name, LoomError *error);

static inline bool option_is_path(const LoomOption *option)
{
    return option->type == LOOM_OPTION_INPUT || option->type == LOOM_OPTION_OUTPUT;
}

/* Whether training stores it with the weights. */
static inline bool option_is_stored(const LoomOption *option)
{
    return option->recorded || !(option->unbound || option_is_path(option));
}

/*
 * Parses and checks `text`, and stores it in `state` unless that is NULL. Texts and paths are not
 * copied. A failure says what was expected.
 */
bool option_parse(const LoomOption *option, const char *text, void *state, LoomError *error);

/*
 * Sets every option in a zeroed state: from `values`, which has a text or NULL for each row, or
 * else from its fallback. A failure names the option.
 */
bool options_apply(const LoomNodeType *type, const char *const *values, void *state,
                   LoomError *error);

enum {
    OPTION_TEXT_BYTES = 256
};

/* The option's value in `state`, as text that parses to the same value. It may lie in `room`. */
const char *option_format(const LoomOption *option, const void *state,
                          char room[OPTION_TEXT_BYTES]);

/* What the option accepts, in words, such as "a whole number from 1 to 9". Returns `room`. */
const char *option_expectation(const LoomOption *option, char room[OPTION_TEXT_BYTES]);

/* Copies the first of "a|b|c" to `room`, and moves `list` past it. False once none is left. */
bool next_alternative(const char **list, char room[OPTION_TEXT_BYTES]);

#endif
