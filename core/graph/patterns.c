#include "graph/patterns.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
    PATTERN_BYTES = 256
};

/* Copies the first pattern, and moves the list past it. False once none is left. */
static bool next_pattern(const char **list, char pattern[PATTERN_BYTES])
{
    if (!*list)
        return false;
    *list += strspn(*list, ", ");
    int length = (int)strcspn(*list, ", ");
    snprintf(pattern, PATTERN_BYTES, "%.*s", length, *list);
    *list += length;
    return length;
}

bool patterns_match(const char *patterns, const char *name)
{
    for (char pattern[PATTERN_BYTES]; next_pattern(&patterns, pattern);)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

bool patterns_check(const char *patterns, const Plan *plan, LoomError *error)
{
    for (char pattern[PATTERN_BYTES]; next_pattern(&patterns, pattern);) {
        int node = 0;
        while (node < plan->node_count && !patterns_match(pattern, plan->nodes[node].name))
            node++;
        if (node == plan->node_count)
            return loom_fail(error, "no node is called \"%s\"", pattern);
    }
    return true;
}
