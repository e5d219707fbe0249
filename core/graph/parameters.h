/* One file's parameters: their values, ${name} in its texts, and its "when" and "unless". */
#ifndef GRAPH_PARAMETERS_H
#define GRAPH_PARAMETERS_H

#include "graph/draft.h"

typedef struct {
    const char *name;
    Place place;
    Value value;
    bool given;
    bool read; /* by a condition, or by a text that counts */
} Parameter;

typedef struct {
    Parameter *items;
    int count;
    int settled; /* how many have their values, and so may be used */
    Arena *arena;
    size_t *budget; /* bytes that the whole graph's texts may still grow to */
    bool muted;     /* the texts that are expanded do not count, since their node is left out */
} Parameters;

/* From a file's "parameters", if it has any. `arena` and `budget` are already set. */
bool parameters_declare(Parameters *parameters, Place declarations, LoomError *error);

/* One more member of such an object, for which `items` has room. */
bool parameters_declare_one(Parameters *parameters, Place place, LoomError *error);

/* What help shows of such a member, with copies of its texts. */
bool parameter_describe(Place place, Arena *arena, PlanParameter *described, LoomError *error);

/* NULL if there is none of this name. */
Parameter *parameters_find(const Parameters *parameters, const char *name);

/* A value without text counts as not given, and an empty one takes the default away. */
bool parameters_give(Parameters *parameters, const char *name, Value value, LoomError *error);

/* Gives the rest their defaults. A required one that is left becomes pending, if that is allowed.
 */
bool parameters_settle(Parameters *parameters, bool allow_pending, Place blamed, LoomError *error);

/* The value has no text if there is no item, if it is null, or if it uses an unset parameter. */
bool parameters_expand(const Parameters *parameters, Place place, Value *value, LoomError *error);

/* Whether a node's or an include's "when" and "unless" let it stay. */
bool parameters_keep(const Parameters *parameters, Place node, bool *kept, LoomError *error);

#endif
