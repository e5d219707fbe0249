/* What --help prints. */
#include "command.h"

void print_overview(FILE *out)
{
    fputs("evloom runs event-camera pipelines that are drawn in JSON.\n\n"
          "usage: evloom COMMAND [ARGUMENT...]\n\n",
          out);
    for (const Command *const *command = commands; *command; command++)
        if ((*command)->about)
            fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->about);
    fputs("\n`evloom COMMAND --help` says more, and `evloom --version` gives the version.\n"
          "Exit status: " EXIT_STATUSES "\n",
          out);
}

void print_parameters(const Command *command, const Call *call, const char *about,
                      const PlanParameter *parameters, size_t count)
{
    printf("usage: evloom %s %s [NAME=VALUE...]\n\n", command->name, call->arguments.items[0]);
    if (about && *about)
        printf("%s\n\n", about);
    for (size_t i = 0; i < count; i++) {
        const char *fallback = parameters[i].fallback;
        printf("  %-14s %s (%s%s)\n", parameters[i].name, parameters[i].about,
               !fallback   ? "required"
               : *fallback ? "by default "
                           : "optional",
               fallback ? fallback : "");
    }
}

Exit describe_graph(const Command *command, const Call *call)
{
    LoomError error;
    PlanRequest request = {.settings = call->request.settings,
                           .plugins = call->request.plugins,
                           .plugin_policy.only_read = true,
                           .plugin_policy.runs_python = call->request.plugin_policy.runs_python,
                           .allow_unset = true};
    Plan *plan = plan_load(call->arguments.items[0], &request, &error);
    if (!plan)
        return fail_with(EXIT_WRONG_CALL, &error);
    print_parameters(command, call, plan->about, plan->parameters, (size_t)plan->parameter_count);
    printf("\nseed=N sets the seed, and NODE.OPTION=VALUE an option of one of the nodes:\n");
    for (int i = 0; i < plan->node_count; i++)
        printf("  %-14s %s\n", plan->nodes[i].name, plan->nodes[i].type->name);
    plan_free(plan);
    return EXIT_DONE;
}

static void print_flags(const Command *command)
{
    for (const FlagRow *row = flag_rows; row->flag; row++) {
        char form[64];
        snprintf(form, sizeof form, "%s %s", row->option.name, row->value ? row->value : "");
        if (command_takes(command, row))
            printf("  %-26s %s\n", form, row->option.about);
    }
}

Exit print_help(const Command *command, const Call *call)
{
    if (command->describe && call->arguments.count)
        return command->describe(command, call);
    printf("usage: evloom %s %s\n\n%s\n", command->name, command->usage, command->help);
    print_flags(command);
    return EXIT_DONE;
}
