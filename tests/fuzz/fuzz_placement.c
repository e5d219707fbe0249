/* Any text is a placement or a refusal, and as another process's plan is the same or differs. */
#include <string.h>

#include "fuzz_input.h"
#include "graph/compare.h"
#include "graph/placement.h"

static const char graph[] = "{\"nodes\": {\"camera\": {\"type\": \"simulated_camera\"},"
                            "\"voxels\": {\"type\": \"stacked_histogram\", \"process\": \"b\"}},"
                            "\"edges\": [\"camera.events -> voxels\"]}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    LoomError error;
    Plan *plan = plan_from_text(graph, &error);
    if (!plan)
        abort();
    plan_compare(plan, (const char *)data, bytes, &error);
    InputFile file = input_file(data, bytes);
    if (placement_apply(plan, file.path, LOOM_PLACE_AS_DRAWN, &error)) {
        char *text = plan_to_text(plan, &error);
        Plan *again = text ? plan_from_text(text, &error) : NULL;
        if (!again || strcmp(again->nodes[1].process, plan->nodes[1].process) != 0 ||
            !plan_compare(plan, text, strlen(text), &error))
            abort();
        plan_free(again);
        free(text);
    }
    close(file.descriptor);
    plan_free(plan);
    return 0;
}
