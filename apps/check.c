#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/output_file.h"
#include "base/python.h"
#include "command.h"
#include "graph/options.h"

static void announce_plugin(const char *path)
{
    fprintf(stderr, "evloom: loading the plugin %s, which runs its code\n", path);
    divert_printing(path);
}

static const char *value_of(const PlanNode *node, const char *option)
{
    int row = option_index(node->type, option);
    if (row < 0)
        return "";
    return node->values[row] ? node->values[row] : node->type->options[row].fallback;
}

static const char *interpreter_of(const PlanNode *node)
{
    const char *given = value_of(node, "interpreter");
    return *given ? given : python_interpreter();
}

/* The programs that built-in nodes start with. */
static void announce_program(const PlanNode *node)
{
    const char *type = node->type->name;
    if (strcmp(type, "subsample_python") == 0)
        fprintf(stderr, "evloom: %s: starting %s, which runs %s\n", node->name,
                interpreter_of(node), value_of(node, "script"));
    else if (strcmp(type, "viewer") == 0)
        fprintf(stderr, "evloom: %s: starting ffplay\n", node->name);
    else if ((strcmp(type, "picture_writer") == 0 || strcmp(type, "side_by_side") == 0) &&
             has_extension(value_of(node, "path"), ".mp4|.gif"))
        fprintf(stderr, "evloom: %s: starting ffmpeg\n", node->name);
}

/* What the graph needs before its nodes can start, or NULL. */
static const char *lacking(const Plan *plan)
{
    for (int i = 0; !plan->unset && i < plan->node_count; i++)
        if (strcmp(plan->nodes[i].type->name, "program_source") == 0)
            return "a program that embeds it";
    return plan->unset;
}

static Exit check(const Call *call)
{
    LoomError error;
    const char *path = call->arguments.items[0];
    PlanRequest request = call->request;
    request.allow_unset = true;
    request.plugin_policy.before_loading = announce_plugin;
    Plan *plan = place_plan(plan_load(path, &request, &error), call, true, &error);
    bool written;
    if (plan && lacking(plan)) {
        for (int i = 0; i < plan->warning_count; i++)
            fprintf(stderr, "evloom: warning: %s\n", plan->warnings[i]);
        written =
            dprintf(output_files_standard(),
                    "%s: the graph is valid; its nodes were not started, since it lacks: %s\n",
                    path, lacking(plan)) > 0;
        plan_free(plan);
    } else {
        for (int i = 0; plan && i < plan->node_count; i++)
            announce_program(&plan->nodes[i]);
        Exit status = launch(plan, call, true, &error);
        if (status != EXIT_DONE)
            return status;
        written = dprintf(output_files_standard(),
                          "%s: the graph is valid, and every node starts\n", path) > 0;
    }
    fail_errno(&error, "cannot write to standard output");
    return written ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
}

const Command command_check = {
    .name = "check",
    .usage = "GRAPH [NAME=VALUE...]",
    .about = "find a graph's mistakes without running it",
    .help = "Checks a graph's keys, options, ports, edges and outputs. If every parameter has a\n"
            "value it also starts each node, which finds missing files and weights that do not\n"
            "fit. Nothing is written, but plugins and scripts run, and each is named first.\n"
            "Exit status: 2 for a mistake in the graph, 1 for what a node refuses.\n\n"
            "  evloom check hybrid_detect\n",
    .required = 1,
    .takes_settings = true,
    .describe = describe_graph,
    .flags = FLAGS_OF_A_RUN | FLAG_PLACEMENT,
    .run = check,
};
