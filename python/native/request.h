/* From Python's arguments to what loads a graph. */
#ifndef NATIVE_REQUEST_H
#define NATIVE_REQUEST_H

#include "native.h"

#include "graph/plan.h"

/* Copies a list of strings or paths. */
bool texts_of(PyObject *list, Arena *arena, TextList *texts);

/* From the tuple (settings, plugins' paths, NodeTypes). `more` types may be NULL. */
bool request_of(PyObject *tuple, const LoomCatalog *more, Arena *arena, PlanRequest *request);

#endif
