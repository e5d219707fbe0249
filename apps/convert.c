#include "base/cores.h"
#include "command.h"

static Exit convert(const Call *call)
{
    LoomError error;
    const char *const *paths = call->arguments.items;
    TextList stages = {paths + 2, call->arguments.count - 2};
    int cores = call->threads ? (int)call->threads : cores_available();
    Plan *plan = plan_convert(paths[0], paths[1], stages, cores, &call->request, &error);
    return launch(plan, call, false, &error);
}

const Command command_convert = {
    .name = "convert",
    .usage = "IN OUT [STAGE...] [NAME=VALUE...]",
    .about = "run a straight pipeline, with no graph file",
    .help =
        "Reads the recording IN, passes it through the stages, and writes OUT; `-` is\n"
        "standard input or output. A stage is TYPE or TYPE:OPTION=VALUE,... (`evloom nodes`\n"
        "lists them). OUT's extension chooses between events, boxes, a picture or video, and\n"
        "an array (.npy) for what a representation gives. NAME is an option of the reader or\n"
        "the writer, or `seed`. With `imu` or `triggers` as the first stage, OUT gets those.\n\n"
        "  evloom convert street.raw street.csv\n"
        "  evloom convert street.raw street.mp4\n"
        "  evloom convert drive.mcap imu.csv imu\n"
        "  evloom convert events.csv counts.npy stacked_histogram:window=20ms sensor=640x480\n",
    .required = 2,
    .optional = PLAN_MAX_NODES,
    .takes_settings = true,
    .flags = FLAGS_OF_A_RUN,
    .run = convert,
};
