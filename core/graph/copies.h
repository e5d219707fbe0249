/* Whoever has edited a copy of a shipped graph or part expects it to count. */
#ifndef GRAPH_COPIES_H
#define GRAPH_COPIES_H

#include "graph/draft.h"

/* Sets the plan's `ignored_copy`, if one lies beside the graph, or here for a shipped graph. */
void note_ignored_copy(Draft *draft, const char *graph);

#endif
