/* The flags of all commands. */
#include <stdio.h>
#include <string.h>

#include "base/cores.h"
#include "base/extension.h"
#include "base/numbers.h"
#include "command.h"
#include "graph/nearest.h"
#include "graph/options.h"

const FlagRow flag_rows[] = {
    {FLAG_THREADS, "N",
     LOOM_INTEGER(Call, threads, "--threads", NULL, "cores to use; by default all that are allowed",
                  .min = 1, .max = CORES_LIMIT)},
    {FLAG_PLACE, "threads|processes",
     LOOM_CHOICE(Call, place, "--place", NULL, "one process for all nodes, or one for each",
                 .choices = "threads|processes")},
    {FLAG_PLACEMENT, "FILE",
     LOOM_INPUT(Call, placement, "--placement", NULL,
                "the processes, their nodes and their hosts")},
    {FLAG_PROCESS, "NAME",
     LOOM_TEXT(Call, process, "--process", NULL,
               "run only this process; start the others likewise")},
    {FLAG_ALONE, NULL, {.name = "--alone", .about = "ignore srun's or mpirun's ranks"}},
    {FLAG_PATIENCE, "TIME",
     LOOM_DURATION(Call, patience_us, "--patience", NULL,
                   "how long a process may be stopped or cut off; by default 5s", .min = 1e5,
                   .max = 86400e6)},
    {FLAG_TAP,
     "NODE=FILE.npy",
     {.name = "--tap", .about = "save a node's first output, or NODE.PORT; may be repeated"}},
    {FLAG_STATS, "FILE",
     LOOM_OUTPUT(Call, stats, "--stats", NULL, "write time, memory, metrics and counts as JSON")},
    {FLAG_TRACE, "FILE",
     LOOM_OUTPUT(Call, trace, "--trace", NULL, "write a timeline that Perfetto opens")},
    {FLAG_OUTPUT, "FILE",
     LOOM_OUTPUT(Call, output, "-o", NULL, "write a file: .dot, .gv, .svg, .png or .pdf",
                 .extensions = ".dot|.gv|.svg|.png|.pdf")},
    {FLAG_JOBS, "N",
     LOOM_INTEGER(Call, jobs, "--jobs", NULL, "the most runs at once; by default one for each core",
                  .min = 1, .max = CORES_LIMIT)},
    {FLAG_SHARD, "I/N",
     LOOM_TEXT(Call, shard, "--shard", NULL, "make only every Nth run, starting at run I")},
    {FLAG_LIST, NULL, {.name = "--list", .about = "check and list the runs, without running any"}},
    {FLAG_JSON, NULL, {.name = "--json", .about = "print JSON"}},
    {FLAG_SCHEMA, NULL, {.name = "--schema", .about = "print the JSON Schema of graph files"}},
    {FLAG_MARKDOWN, NULL, {.name = "--markdown", .about = "print the reference page"}},
    {FLAG_PYTHON, NULL, {.name = "--python", .about = "write it in Python"}},
    {FLAG_HEADER,
     NULL,
     {.name = "--header", .about = "only renew the folder's copy of the headers"}},
    {FLAG_PLUGIN,
     "FILE.so",
     {.name = "--plugin", .about = "load more node types; may be repeated"}},
    {FLAG_HELP, NULL, {.name = "--help", .about = "show the help"}},
    {0},
};

static const FlagRow *find_flag(const Command *command, const char *word, LoomError *error)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    Nearest nearest = {.wanted = strcmp(name, "-h") == 0 ? "--help" : name};
    for (const FlagRow *row = flag_rows; row->flag; row++) {
        if (!command_takes(command, row))
            continue;
        if (strcmp(row->option.name, nearest.wanted) == 0)
            return row;
        nearest_offer(&nearest, row->option.name);
    }
    if (command->takes_settings && !nearest.best[0] && word[1] == '-')
        loom_fail(error, "%s has no flag %s; a setting is written without dashes, as %s=VALUE",
                  command->name, name, name + 2);
    else
        nearest_fail(&nearest, error, "%s has no flag %s", command->name, name);
    return NULL;
}

static void push(TextList *list, const char *text)
{
    ((const char **)list->items)[list->count++] = text;
}

/* Reads the flag at `*index`, and moves on to its value if that is a word of its own. */
static bool parse_flag(const Command *command, TextList words, size_t *index, Call *call,
                       LoomError *error)
{
    const char *word = words.items[*index];
    const FlagRow *row = find_flag(command, word, error);
    if (!row)
        return false;
    const char *name = row->option.name;
    bool repeated = call->flags & row->flag;
    call->flags |= row->flag;
    const char *equals = strchr(word, '=');
    if (!row->value)
        return !equals || loom_fail(error, "%s takes no value", name);
    if (!equals && (*index + 1 == words.count || strncmp(words.items[*index + 1], "--", 2) == 0))
        return loom_fail(error, "%s needs a value: %s", name, row->value);
    const char *value = equals ? equals + 1 : words.items[++*index];
    if (row->flag & (FLAG_TAP | FLAG_PLUGIN)) {
        push(row->flag == FLAG_TAP ? &call->request.taps : &call->request.plugins, value);
        return true;
    }
    if (repeated)
        return loom_fail(error, "%s is repeated", name);
    if (row->option.type == LOOM_OPTION_INPUT)
        push(&call->request.inputs, value);
    if (row->option.type == LOOM_OPTION_OUTPUT)
        push(&call->request.outputs, value);
    return option_parse(&row->option, value, call, error) || loom_fail_in(error, "%s", name);
}

/* In a stage, TYPE:OPTION=VALUE, a colon comes first. */
static bool is_setting(const char *word)
{
    return word[strcspn(word, ":=")] == '=';
}

static bool make_room(Call *call, size_t words, Arena *arena, LoomError *error)
{
    PlanRequest *request = &call->request;
    TextList *const lists[] = {&call->arguments, &request->settings, &request->plugins,
                               &request->taps,   &request->inputs,   &request->outputs};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!(lists[i]->items = arena_alloc(arena, words * sizeof(char *), error)))
            return false;
    return true;
}

bool call_parse(const Command *command, TextList words, Arena *arena, Call *call, LoomError *error)
{
    *call = (Call){0};
    if (command->flags & FLAG_STATS) /* it starts nodes */
        call->request.plugin_policy.before_loading = divert_printing;
    if (!make_room(call, words.count, arena, error))
        return false;
    bool flags_ended = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        size_t count = call->arguments.count;
        if (!flags_ended && word[0] == '-' && word[1]) {
            flags_ended = strcmp(word, "--") == 0;
            if (!flags_ended && !parse_flag(command, words, &i, call, error))
                return false;
        } else if (count >= command->required && command->takes_settings && is_setting(word)) {
            push(&call->request.settings, word);
        } else if (count < command->required + command->optional) {
            push(&call->arguments, word);
        } else {
            return loom_fail(error, "\"%.300s\" is not expected; usage: evloom %s %s", word,
                             command->name, command->usage);
        }
    }
    for (size_t i = 0; i < call->request.plugins.count; i++)
        call->request.plugin_policy.runs_python |=
            has_extension(call->request.plugins.items[i], ".py");
    return call->arguments.count >= command->required || (call->flags & FLAG_HELP) ||
           loom_fail(error, "an argument is missing; usage: evloom %s %s", command->name,
                     command->usage);
}
