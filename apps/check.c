#include <stdio.h>

#include "command.h"

static Exit check(const Call *call)
{
    LoomError error;
    const char *path = call->arguments.items[0];
    PlanRequest request = call->request;
    request.allow_unset = true;
    Plan *plan = place_plan(plan_load(path, &request, &error), call, true, &error);
    if (plan && plan->unset) {
        printf("%s: the structure is sound; its nodes were not started, for want of: %s\n", path,
               plan->unset);
        plan_free(plan);
        return EXIT_DONE;
    }
    Exit status = launch(plan, call, true, &error);
    if (status == EXIT_DONE)
        printf("%s: the structure is sound, and every node starts\n", path);
    return status;
}

const Command command_check = {
    .name = "check",
    .usage = "GRAPH [NAME=VALUE...]",
    .about = "find a graph's mistakes without running it",
    .help = "Checks a graph's keys, options, ports, edges and outputs. If every parameter has a\n"
            "value it also starts each node, which finds missing files and weights that do not\n"
            "fit. Nothing is written. Exit status: 2 for a mistake in the graph, 1 for what a\n"
            "node refuses.\n\n"
            "  evloom check hybrid_detect\n",
    .required = 1,
    .takes_settings = true,
    .describe = describe_graph,
    .flags = FLAGS_OF_A_RUN | FLAG_PLACEMENT,
    .run = check,
};
