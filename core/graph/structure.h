/* The checks that need a whole graph. */
#ifndef GRAPH_STRUCTURE_H
#define GRAPH_STRUCTURE_H

#include "graph/draft.h"

/*
 * Refuses loose inputs, cycles, joins that could deadlock and training that cannot work. Lists the
 * nodes so that each follows those that feed it, and otherwise as they were written.
 */
bool check_structure(const Draft *draft, int order[PLAN_MAX_NODES], LoomError *error);

/* Refuses an output that is also an input or another output, by whatever name. */
bool check_files(const FileUse *files, LoomError *error);

#endif
