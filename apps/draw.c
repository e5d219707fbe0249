#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/extension.h"
#include "base/output_file.h"
#include "base/program.h"
#include "command.h"
#include "graph/describe.h"
#include "graph/options.h"

static bool render(const char *dot, const char *extension, const OutputFile *file, LoomError *error)
{
    char format[8];
    snprintf(format, sizeof format, "-T%s", extension);
    for (char *letter = format + 2; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const char *const arguments[] = {"dot", format, "-o", output_file_working_path(file), NULL};
    Program *program = program_start(arguments, error);
    bool done = program && program_write(program, dot, strlen(dot), error) &&
                program_finish(program, error);
    program_close(program);
    return done || loom_fail_in(error, "a picture needs Graphviz");
}

static bool write_drawing(const char *dot, const char *path, LoomError *error)
{
    OutputFile *file = output_file_open(path, error);
    bool done =
        file &&
        (has_extension(path, ".svg|.png|.pdf") ? render(dot, strrchr(path, '.') + 1, file, error)
                                               : output_file_printf(file, error, "%s\n", dot)) &&
        output_file_commit(file, error);
    output_file_close(file);
    return done;
}

static Exit draw(const Call *call)
{
    LoomError error;
    PlanRequest request = call->request;
    request.allow_unset = request.plugin_policy.only_read = true;
    Plan *plan = plan_load(call->arguments.items[0], &request, &error);
    if (!plan)
        return fail_with(EXIT_WRONG_CALL, &error);
    char *dot = describe_as_dot(plan, &error);
    bool done = dot && write_drawing(dot, call->output ? call->output : "-", &error);
    free(dot);
    plan_free(plan);
    return done ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
}

const Command command_draw = {
    .name = "draw",
    .usage = "GRAPH [NAME=VALUE...] [-o FILE]",
    .about = "draw a graph",
    .help = "Prints the graph as DOT, with its parts expanded, or makes a picture of it through\n"
            "Graphviz. Parameters need no values.\n\n"
            "  evloom draw hybrid_detect -o detector.svg\n",
    .required = 1,
    .takes_settings = true,
    .describe = describe_graph,
    .flags = FLAG_OUTPUT,
    .run = draw,
};
