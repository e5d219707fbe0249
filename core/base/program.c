#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/interruption.h"
#include "base/numbers.h"
#include "base/stop_signals.h"

#define SOCKET_VARIABLE "EVLOOM_SOCKET"

enum {
    SAME_NUMBER = -1
};

struct Program {
    pid_t id; /* 0 once it has been waited for */
    int status;
    int socket;
    int complaints; /* its standard error, or -1 */
    char name[256];
};

/* One of our descriptors, and its number in the program. */
typedef struct {
    int ours, theirs;
} Handover;

/* Ours, with `setting` in place of any SOCKET_VARIABLE. Give it to free(). */
static char **environment_with(char *setting)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **made = calloc(count + 2, sizeof *made);
    if (!made)
        return NULL;
    char **next = made;
    *next++ = setting;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], SOCKET_VARIABLE "=", sizeof SOCKET_VARIABLE) != 0)
            *next++ = environ[i];
    return made;
}

/* The socket is the first handover. Returns an error number. */
static int spawn(Program *program, const char *const *arguments, const Handover handovers[2])
{
    char setting[32];
    snprintf(setting, sizeof setting, SOCKET_VARIABLE "=%d", handovers[0].theirs);
    char **environment = environment_with(setting);
    if (!environment)
        return ENOMEM;
    sigset_t blocked = stop_signals();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    /* Copies, which have none of the numbers that are handed out, cannot overwrite each other. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int copies[2];
    int reason = 0;
    for (int i = 0; i < 2; i++) {
        copies[i] = fcntl(handovers[i].ours, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (!reason)
            reason = copies[i] < 0 ? errno
                                   : posix_spawn_file_actions_adddup2(&actions, copies[i],
                                                                      handovers[i].theirs);
    }
    if (!reason)
        reason = posix_spawnp(&program->id, arguments[0], &actions, &attributes,
                              (char *const *)arguments, environment);
    for (int i = 0; i < 2; i++)
        if (copies[i] >= 0)
            close(copies[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(environment);
    return reason;
}

/* If not, the kernel discards each child's status, and a failure would pass for success. */
static bool learns_of_children(void)
{
    struct sigaction action;
    sigaction(SIGCHLD, NULL, &action);
    return action.sa_handler != SIG_IGN && !(action.sa_flags & SA_NOCLDWAIT);
}

/* A program that has its socket, and no process yet. */
static Program *prepare(const char *name, int *far_end, LoomError *error)
{
    if (!learns_of_children()) {
        loom_fail(error, "cannot start %s while this program ignores SIGCHLD", name);
        return NULL;
    }
    int ends[2];
    Program *program = malloc(sizeof *program);
    if (!program || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, "cannot start %s", name);
        free(program);
        return NULL;
    }
    *program = (Program){.socket = ends[0], .complaints = -1};
    snprintf(program->name, sizeof program->name, "%s", name);
    *far_end = ends[1];
    return program;
}

/* `reason` is the error number of its start. Gives the program, or closes it and gives NULL. */
static Program *confirm(Program *program, int far_end, int reason, LoomError *error)
{
    close(far_end);
    if (!reason)
        return program;
    errno = reason;
    if (reason == ENOENT)
        loom_fail(error, "the program %s is needed, and is not installed", program->name);
    else
        fail_errno(error, "cannot start %s", program->name);
    program->id = 0;
    program_close(program);
    return NULL;
}

static Program *start(const char *const *arguments, int socket_at, Handover other, LoomError *error)
{
    int far_end = -1;
    Program *program = prepare(arguments[0], &far_end, error);
    if (!program)
        return NULL;
    Handover handovers[] = {{far_end, socket_at == SAME_NUMBER ? far_end : socket_at}, other};
    return confirm(program, far_end, spawn(program, arguments, handovers), error);
}

Program *program_start(const char *const *arguments, LoomError *error)
{
    int complaints = memfd_create("evloom-complaints", MFD_CLOEXEC);
    if (complaints < 0) {
        fail_errno(error, "cannot start %s", arguments[0]);
        return NULL;
    }
    Program *program = start(arguments, STDIN_FILENO, (Handover){complaints, STDERR_FILENO}, error);
    if (program)
        program->complaints = complaints;
    else
        close(complaints);
    return program;
}

Program *program_start_partner(const char *const *arguments, int shared, LoomError *error)
{
    return start(arguments, SAME_NUMBER, (Handover){shared, shared}, error);
}

int program_own_socket(void)
{
    const char *number = getenv(SOCKET_VARIABLE);
    return number ? (int)strtol(number, NULL, 10) : -1;
}

int program_socket(const Program *program)
{
    return program->socket;
}

bool program_write(Program *program, const void *bytes, size_t count, LoomError *error)
{
    Cores *paused = cores_pause();
    while (count) {
        ssize_t sent = send(program->socket, bytes, count, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno == EAGAIN && interruption_poll(program->socket, POLLOUT, INFINITY))
            continue;
        if (sent < 0)
            break;
        bytes = (const char *)bytes + sent;
        count -= (size_t)sent;
    }
    cores_resume(paused);
    return !count || (program_finish(program, error) &&
                      loom_fail(error, "%s ended before it had read everything", program->name));
}

static void await(Program *program)
{
    Cores *paused = cores_pause();
    while (program->id && waitpid(program->id, &program->status, 0) < 0 && errno == EINTR)
        continue;
    program->id = 0;
    cores_resume(paused);
}

/* Its socket closes as it ends, unless a child of its own holds that too. */
static bool await_unless_stopping(Program *program)
{
    Cores *paused = cores_pause();
    bool waiting = true;
    struct pollfd item = {.fd = program->socket};
    while (waiting && program->id && poll(&item, 1, 0) <= 0) {
        if (waitpid(program->id, &program->status, WNOHANG) != 0)
            program->id = 0;
        else
            waiting = interruption_poll(program->socket, 0, 0.1);
    }
    cores_resume(paused);
    if (waiting)
        await(program);
    return waiting;
}

/* The end of its standard error, on one line. */
static void read_last_words(const Program *program, char *words, size_t room)
{
    off_t start = lseek(program->complaints, 0, SEEK_END) - (off_t)room + 1;
    ssize_t length = pread(program->complaints, words, room - 1, MAX(start, 0));
    while (length > 0 && (unsigned char)words[length - 1] <= ' ')
        length--;
    words[MAX(length, 0)] = '\0';
    for (char *letter = words; *letter; letter++)
        if ((unsigned char)*letter < ' ')
            *letter = ' ';
}

bool program_finish(Program *program, LoomError *error)
{
    shutdown(program->socket, SHUT_WR);
    if (!await_unless_stopping(program))
        return fail_errno(error, "cannot wait for %s", program->name);
    int status = program->status;
    if (WIFSIGNALED(status))
        return loom_fail(error, "%s was ended by signal %d (%s)", program->name, WTERMSIG(status),
                         sigdescr_np(WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0)
        return true;
    char words[512];
    read_last_words(program, words, sizeof words);
    return loom_fail(error, "%s failed with status %d%s%s", program->name, WEXITSTATUS(status),
                     *words ? ": " : "", words);
}

void program_close(Program *program)
{
    if (!program)
        return;
    if (program->id)
        kill(program->id, SIGKILL);
    await(program);
    close(program->socket);
    if (program->complaints >= 0)
        close(program->complaints);
    free(program);
}
