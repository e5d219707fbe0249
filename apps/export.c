/* Starts a graph's nodes, and hands their networks to the Python package, which writes the file. */
#include "base/extension.h"
#include "base/python.h"
#include "command.h"
#include "export/networks.h"

static const char launcher[] = PYTHON_LAUNCHER
    "try: import evloom.export; evloom.export.main(sys.argv[1])\n"
    "except ImportError as cause: sys.exit(f'{cause}; pip install \".[export]\" in evloom\\'s "
    "checkout, or name another Python in EVLOOM_PYTHON')\n";

static void on_warning(void *context, const char *text)
{
    (void)context;
    fprintf(stderr, "evloom: warning: %s\n", text);
}

static bool write_model(const Plan *plan, const char *path, LoomError *error)
{
    const char *words[] = {python_interpreter(), "-c", launcher, path, NULL};
    Direct *started = direct_start(plan, &(LoomRunSettings){.on_warning = on_warning}, error);
    Program *python = started ? program_start(words, error) : NULL;
    bool written =
        python && export_networks(plan, started, python, error) && program_finish(python, error);
    program_close(python);
    direct_free(started);
    return written;
}

static Exit export(const Call *call)
{
    LoomError error;
    const char *path = call->arguments.items[1];
    if (!has_extension(path, ".onnx|.nir")) {
        loom_fail(&error, "%.500s: the model's file must end in .onnx or .nir", path);
        return fail_with(EXIT_WRONG_CALL, &error);
    }
    PlanRequest request = call->request;
    request.outputs = (TextList){&path, 1};
    Plan *plan = plan_load(call->arguments.items[0], &request, &error);
    Exit status = EXIT_WRONG_CALL;
    if (plan && plan->train)
        loom_fail(&error, "this graph trains; export one that runs the trained weights");
    else if (plan)
        status = write_model(plan, path, &error) ? EXIT_DONE : EXIT_FAILED;
    plan_free(plan);
    return status == EXIT_DONE ? status : fail_with(status, &error);
}

const Command command_export = {
    .name = "export",
    .usage = "GRAPH OUT [NAME=VALUE...]",
    .about = "write a trained model as ONNX or NIR",
    .help = "Writes the networks of a graph to OUT: all of them as .onnx, or the spiking blocks\n"
            "as .nir. The settings are those of `evloom run`, and the input only gives the size.\n"
            "It needs evloom's Python package, with onnx or nir.\n\n"
            "  evloom export hybrid_detect model.onnx input=scene.dat weights=demo\n",
    .required = 2,
    .takes_settings = true,
    .describe = describe_graph,
    .run = export,
};
