/* Plans and node types, described for other programs. Give each text to free(). */
#ifndef GRAPH_DESCRIBE_H
#define GRAPH_DESCRIBE_H

#include "graph/plan.h"

/* For Graphviz. */
char *describe_as_dot(const Plan *plan, LoomError *error);

/* One type as a JSON object or, without one, all of the catalog's as a list. */
char *describe_as_json(const Catalog *catalog, const LoomNodeType *type, LoomError *error);

/* The JSON Schema of graph files that use the catalog's types. */
char *describe_as_schema(const Catalog *catalog, LoomError *error);

#endif
