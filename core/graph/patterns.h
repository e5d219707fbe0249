/* Nodes chosen by names or shell patterns that lie between commas. NULL chooses none. */
#ifndef GRAPH_PATTERNS_H
#define GRAPH_PATTERNS_H

#include "graph/plan.h"

bool patterns_match(const char *patterns, const char *name);

/* Fails on a pattern that matches no node. */
bool patterns_check(const char *patterns, const Plan *plan, LoomError *error);

#endif
