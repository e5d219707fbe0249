#include "command.h"

static Exit run(const Call *call)
{
    LoomError error;
    Plan *plan = plan_load(call->arguments.items[0], &call->request, &error);
    return launch(place_plan(plan, call, call->flags & FLAG_ALONE, &error), call, false, &error);
}

const Command command_run = {
    .name = "run",
    .usage = "GRAPH [NAME=VALUE...]",
    .about = "run a graph",
    .help = "Runs a graph: a file, or one of those that `evloom graphs` lists.\n"
            "NAME is one of its parameters, `seed`, or NODE.OPTION;\n"
            "`evloom run GRAPH --help` lists them. On Ctrl-C, a live run completes its outputs,\n"
            "a training saves a checkpoint, and a run on a file writes nothing.\n\n"
            "  evloom run hybrid_detect input=street.raw \\\n"
            "      weights=model.safetensors output=boxes.jsonl\n",
    .required = 1,
    .takes_settings = true,
    .describe = describe_graph,
    .flags = FLAGS_OF_A_RUN | FLAG_PLACEMENT | FLAG_PROCESS | FLAG_ALONE,
    .run = run,
};
