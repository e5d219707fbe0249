/* The man page, from the commands' own help. */
#include <stdio.h>
#include <string.h>

#include "command.h"

static void put_roff(const char *text, size_t length)
{
    fputs("\\&", stdout); /* or a leading dot would be a request */
    for (size_t i = 0; i < length; i++) {
        const char *escape = text[i] == '\\'   ? "\\e"
                             : text[i] == '-'  ? "\\-"
                             : text[i] == '\'' ? "\\(aq"
                             : text[i] == '`'  ? "\\(dq"
                                               : NULL;
        printf("%.*s", escape ? (int)strlen(escape) : 1, escape ? escape : text + i);
    }
}

static void put_line(const char *request, const char *text, const char *more)
{
    fputs(request, stdout);
    put_roff(text, strlen(text));
    if (more && *more) {
        putchar(' ');
        put_roff(more, strlen(more));
    }
    puts("\\fR");
}

/* Indented lines are examples. */
static void put_help(const char *help)
{
    bool in_example = false;
    for (size_t length; *help; help += length + (help[length] != '\0')) {
        length = strcspn(help, "\n");
        if (in_example != (*help == ' '))
            puts((in_example = !in_example) ? ".EX" : ".EE");
        if (length)
            put_roff(help, length);
        puts(length ? "" : ".PP");
    }
    if (in_example)
        puts(".EE");
}

static void put_flags(unsigned flags)
{
    for (const FlagRow *row = flag_rows; row->flag; row++) {
        if (!(row->flag & flags))
            continue;
        put_line(".TP\n\\fB", row->option.name, row->value);
        put_line("", row->option.about, NULL);
    }
}

static Exit print_manual(const Call *call)
{
    (void)call;
    puts(".TH EVLOOM 1 \"\" \"evloom " LOOM_VERSION "\"\n.SH NAME\n"
         "evloom \\- run event-camera pipelines that are drawn in JSON\n.SH SYNOPSIS");
    for (const Command *const *command = commands; *command; command++)
        if ((*command)->about)
            put_line(".br\n\\fBevloom\\fR ", (*command)->name, (*command)->usage);
    puts(".SH DESCRIPTION\nA GRAPH or SWEEP is a path, or the name of one that comes with evloom.\n"
         "Results go to files or standard output, and messages to standard error.\n"
         "Every command takes these flags:");
    put_flags(FLAGS_OF_ALL);
    puts(".SH COMMANDS");
    for (const Command *const *command = commands; *command; command++) {
        if (!(*command)->about)
            continue;
        put_line(".SS\n", (*command)->name, (*command)->usage);
        put_help((*command)->help);
        put_flags((*command)->flags);
    }
    puts(".SH EXIT STATUS\n" EXIT_STATUSES "\n.SH FILES\n"
         "Under the prefix that it was installed in,\n.I share/evloom\n"
         "has the graphs, sweeps, schemas and demo weights, and\n.I share/doc/evloom\n"
         "the manual and the examples.");
    return EXIT_DONE;
}

const Command command_manual = {
    .name = "manual",
    .usage = "",
    .help = "Prints the man page.\n",
    .run = print_manual,
};
