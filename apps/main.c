/* Finds the command and calls it. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "command.h"
#include "formats/mapping.h"
#include "graph/nearest.h"

extern const Command command_detect;
extern const Command command_run;
extern const Command command_check;
extern const Command command_draw;
extern const Command command_graphs;
extern const Command command_nodes;
extern const Command command_info;
extern const Command command_layers;
extern const Command command_export;
extern const Command command_convert;
extern const Command command_sweep;
extern const Command command_new;
extern const Command command_keys;
extern const Command command_worker;
extern const Command command_manual;
extern const Command command_complete;

/* clang-format off */
const Command *const commands[] = {
    &command_detect,
    &command_run,
    &command_check,
    &command_draw,
    &command_graphs,
    &command_nodes,
    &command_info,
    &command_layers,
    &command_export,
    &command_convert,
    &command_sweep,
    &command_new,
    &command_keys,
    &command_worker,
    &command_manual,
    &command_complete,
    NULL,
};
/* clang-format on */

Exit fail_with(Exit status, const LoomError *error)
{
    fprintf(stderr, "evloom: %s\n", error->text);
    return status;
}

static Exit perform(const Command *command, TextList words)
{
    LoomError error;
    Arena arena = {0};
    Call call;
    Exit status;
    if (!call_parse(command, words, &arena, &call, &error) ||
        !check_shipped_name(command, &call, &error))
        status = fail_with(EXIT_WRONG_CALL, &error);
    else if (call.flags & FLAG_HELP)
        status = print_help(command, &call);
    else
        status = command->run(&call);
    arena_free(&arena);
    return status;
}

static Exit dispatch(TextList words)
{
    if (!words.count) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    const char *name = words.items[0];
    if (strcmp(name, "--version") == 0) {
        printf("evloom " LOOM_VERSION " (node interface %d)\n", LOOM_INTERFACE);
        return EXIT_DONE;
    }
    TextList rest = {words.items + 1, words.count - 1};
    bool asks = strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
    if (asks && !rest.count) {
        print_overview(stdout);
        return EXIT_DONE;
    }
    Nearest nearest = {.wanted = asks ? rest.items[0] : name};
    for (const Command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, nearest.wanted) == 0)
            return perform(*command, asks ? (TextList){(const char *[]){"--help"}, 1} : rest);
        if ((*command)->about)
            nearest_offer(&nearest, (*command)->name);
    }
    LoomError error;
    nearest_fail(&nearest, &error, "there is no command \"%s\"", nearest.wanted);
    return fail_with(EXIT_WRONG_CALL, &error);
}

/* A standard stream that was closed must not lend its number to a file. Its use still fails. */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static void adapt_to_limits(void)
{
    struct rlimit limit;
    /* Each thread would reserve 64 MB of addresses for a heap of its own. */
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

int command_main(TextList words)
{
    occupy_closed_streams();
    adapt_to_limits();
    mapping_allow();
    /* A closed pipe or a full quota then fails the write, and unfinished files are removed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* whoever started us may have ignored it */
    Exit status = dispatch(words);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE) {
        LoomError error;
        fail_errno(&error, "cannot write to standard output");
        status = fail_with(EXIT_FAILED, &error);
    }
    return (int)status;
}
