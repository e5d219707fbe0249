/* A sweep file while it is read, laid over the files that it extends. */
#ifndef SWEEP_READING_H
#define SWEEP_READING_H

#include "graph/parameters.h"
#include "sweep/sweep.h"

enum {
    SWEEP_MAX_LAYERS = 8
};

typedef struct {
    Place *items;
    size_t count;
} Places;

typedef struct {
    Sweep *sweep;
    Place layers[SWEEP_MAX_LAYERS]; /* the file itself first, then the one that it extends */
    size_t layer_count;
    Parameters parameters;
    Assignments given; /* the caller's settings, but for parameters; `used` marks the sweep's own */
    size_t file_budget, value_budget;
} Reading;

/* Reads the file and those that it extends. */
bool reading_open(Reading *reading, const char *path, LoomError *error);

/* A top-level key in the first file that has it. It has no item if none does, or if it is null. */
Place reading_key(const Reading *reading, const char *key);

/* The members of a top-level object in all the files. One replaces another of its name. */
bool reading_members(Reading *reading, const char *key, Places *members, LoomError *error);

/* Fills in the parameters. The text is NULL without an item, or if one of them is unset. */
bool reading_text(Reading *reading, Place place, const char **text, LoomError *error);

/* Likewise, but a path that is spelt out starts from the file that has it. */
bool reading_path(Reading *reading, Place place, const char **path, LoomError *error);

/* Empty, with room for SWEEP_MAX_SETTINGS. */
bool assignments_new(Reading *reading, Assignments *assignments, LoomError *error);

/* Replaces one of the same name. One without text is passed over. */
bool assignments_put(Assignments *assignments, Assignment assignment, LoomError *error);

/* Takes one of the caller's settings for the sweep's own; NULL if it was not given. */
const Assignment *reading_take(const Reading *reading, const char *name);

/* Lists the variants and runs that the methods, levels, grids and seeds make. */
bool reading_list_runs(Reading *reading, LoomError *error);

#endif
