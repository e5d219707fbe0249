/* From graph files, and those that they include, to a draft. */
#ifndef GRAPH_LOADER_H
#define GRAPH_LOADER_H

#include "graph/scope.h"

typedef struct {
    Draft *draft;
    cJSON *documents; /* every file that was read, since places point into them */
    size_t file_budget, value_budget;
    int member_count;
} Loader;

/* Whether or not it fails, end with loader_close(). */
bool loader_open(Loader *loader, const PlanRequest *request, LoomError *error);

void loader_close(Loader *loader);

/* A scope whose parameters are declared, but have no values yet. */
Scope *loader_open_file(Loader *loader, const char *path, Place named_at, LoomError *error);

/* Likewise, taking over `root`. If that is NULL it fails with the cause that is already set. */
Scope *loader_open_json(Loader *loader, const char *label, cJSON *root, LoomError *error);

/* Adds all that the file draws to the draft, once its parameters are settled. */
bool loader_load_body(Loader *loader, Scope *scope, LoomError *error);

#endif
