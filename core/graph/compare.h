/* Whether two processes were given the same graph and parameters. */
#ifndef GRAPH_COMPARE_H
#define GRAPH_COMPARE_H

#include "graph/plan.h"

/*
 * `text` is what plan_to_text() gave in the other process, and is not trusted. A failure names the
 * first difference. Plugins may lie in other folders there.
 */
bool plan_compare(const Plan *plan, const char *text, size_t bytes, LoomError *error);

#endif
