/* What the program's commands share. Each is one file, and has a row in main.c. */
#ifndef APPS_COMMAND_H
#define APPS_COMMAND_H

#include <evloom/run.h>

#include <stdio.h>

#include "base/shipped.h"
#include "graph/plan.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_WRONG_CALL = 2,
    EXIT_SIGNALLED = 128, /* plus the signal's number */
} Exit;

#define EXIT_STATUSES "0 done, 1 failed while running, 2 wrong call or graph, 128+N signal N."

typedef enum {
    FLAG_THREADS = 1 << 0,
    FLAG_PLACE = 1 << 1,
    FLAG_TAP = 1 << 2,
    FLAG_STATS = 1 << 3,
    FLAG_TRACE = 1 << 4,
    FLAG_OUTPUT = 1 << 5,
    FLAG_JSON = 1 << 6,
    FLAG_SCHEMA = 1 << 7,
    FLAG_MARKDOWN = 1 << 8,
    FLAG_PLUGIN = 1 << 9,
    FLAG_HELP = 1 << 10,
    FLAG_PYTHON = 1 << 11,
    FLAG_HEADER = 1 << 12,
    FLAG_JOBS = 1 << 13,
    FLAG_SHARD = 1 << 14,
    FLAG_LIST = 1 << 15,
    FLAG_PLACEMENT = 1 << 16,
    FLAG_PROCESS = 1 << 17,
    FLAG_ALONE = 1 << 18,
    FLAG_PATIENCE = 1 << 19,
    FLAGS_OF_A_RUN = FLAG_PATIENCE | FLAG_THREADS | FLAG_PLACE | FLAG_TAP | FLAG_STATS | FLAG_TRACE,
    FLAGS_OF_ALL = FLAG_PLUGIN | FLAG_HELP,
} Flag;

typedef struct {
    Flag flag;
    const char *value; /* as help shows it; NULL for a switch */
    LoomOption option;
} FlagRow;

/* Ends with {0}. */
extern const FlagRow flag_rows[];

/* A command line, taken apart. */
typedef struct {
    TextList arguments;  /* those that the command requires, then any that are not settings */
    PlanRequest request; /* what the call adds to a graph */
    unsigned flags;      /* the Flag bits that were given */
    int64_t threads, jobs;
    const char *shard;
    int place; /* 0 for threads, 1 for processes */
    const char *stats, *trace, *output;
    const char *placement, *process;
    int64_t patience_us;
} Call;

typedef struct Command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *about; /* one line; NULL hides the command */
    const char *help;  /* paragraphs, each line ended */
    size_t required;   /* arguments */
    size_t optional;   /* and how many more may follow, settings aside */
    bool takes_settings;
    /* Answers --help where the first argument is given: a file with parameters. May be NULL. */
    Exit (*describe)(const struct Command *command, const Call *call);
    unsigned flags; /* Flag bits */
    Exit (*run)(const Call *call);
} Command;

/* Ends with NULL. */
extern const Command *const commands[];

/* Prints the cause to standard error and returns `status`. */
Exit fail_with(Exit status, const LoomError *error);

/* Under a sweep: logs the libraries that are loaded, and the files that are opened from now on. */
void log_reads(void);

/* The whole command, given its arguments. Returns its exit status. */
int command_main(TextList words);

/* Before a plugin is loaded: what it prints will go to standard error, and results where they did.
 */
void divert_printing(const char *plugin);

/* Takes the arguments after the command's name. The call lasts as long as they and the arena do. */
bool call_parse(const Command *command, TextList words, Arena *arena, Call *call, LoomError *error);

static inline bool command_takes(const Command *command, const FlagRow *row)
{
    return (command->flags | FLAGS_OF_ALL) & row->flag;
}

void print_overview(FILE *out);

Exit print_help(const Command *command, const Call *call);

/* The usage of the file that is the call's first argument. */
void print_parameters(const Command *command, const Call *call, const char *about,
                      const PlanParameter *parameters, size_t count);

Exit describe_graph(const Command *command, const Call *call);

/* The names of a shelf's JSON files, without the extension. */
TextList shipped_names(Shelf shelf, Arena *arena);

/* Refuses a bare name for a GRAPH or SWEEP that leads to no file, and says what was meant. */
bool check_shipped_name(const Command *command, const Call *call, LoomError *error);

/* Applies --placement, --process and a launcher's rank. On a mistake it frees the plan. */
Plan *place_plan(Plan *plan, const Call *call, bool alone, LoomError *error);

/*
 * Runs the plan, with progress and Ctrl-C, or only starts its nodes; then frees it. A NULL plan is
 * a mistake whose cause is in `error`.
 */
Exit launch(Plan *plan, const Call *call, bool only_start, LoomError *error);

#endif
