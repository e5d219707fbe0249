/* Any text is a plan or a refusal, and a plan survives being written out and read again. */
#include <stdlib.h>
#include <string.h>

#include "graph/describe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = strndup((const char *)data, bytes);
    /* Without slashes, includes and plugins cannot reach outside the working directory. */
    for (char *at = text; at && *at; at++)
        if (*at == '/' || strncasecmp(at, "\\u002f", 6) == 0)
            *at = '_';
    LoomError error;
    Plan *plan = text ? plan_from_text(text, &error) : NULL;
    free(text);
    if (!plan)
        return 0;
    free(describe_as_dot(plan, &error));
    text = plan_to_text(plan, &error);
    Plan *again = text ? plan_from_text(text, &error) : NULL;
    if (!again || again->node_count != plan->node_count || again->edge_count != plan->edge_count)
        abort();
    plan_free(again);
    plan_free(plan);
    free(text);
    return 0;
}
