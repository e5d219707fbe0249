#include "runtime/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/plain_locale.h"
#include "graph/nearest.h"

enum {
    /* What a worker has for leaving a run that is done, and one that has failed. */
    LEAVING_SECONDS = 5,
    ABANDONING_SECONDS = 2,
    LOOKS_IN_PATIENCE = 3,
    WORD_DONE = 'd', /* any other is an interrupt, with its signal */
    MAX_PLAN_BYTES = 1 << 28,
};

/* The first thing on a worker's line. The plan's text follows. */
typedef struct {
    uint32_t version;
    uint32_t plan_bytes;
    int32_t cores; /* a descriptor */
    Briefing briefing;
} Greeting;

double vigil_seconds(double patience)
{
    return patience / LOOKS_IN_PATIENCE;
}

/* Looks are counted, not timed, so that processes which were all suspended together can go on. */
static bool stays_stopped(pid_t id, int *looks)
{
    *looks = process_is_stopped(id) ? *looks + 1 : 0;
    return *looks > LOOKS_IN_PATIENCE;
}

/* ---- The supervisor's side ---- */

bool workers_start(Workers *workers, const Host *host, const LoomRunSettings *settings,
                   LoomError *error)
{
    static const char *const usual[] = {"evloom", "worker", NULL};
    const char *const *command = settings->worker_command ? settings->worker_command : usual;
    /* Most of a fresh program's start goes on loading its libraries. */
    bool forks = settings->worker_main && process_can_fork();
    int shared = cores_descriptor(host->cores);
    workers->layout = &host->layout;
    for (int process = 1; process < host->layout.process_count; process++) {
        workers->programs[process] =
            forks ? program_fork_partner(settings->worker_main, shared, error)
                  : program_start_partner(command, shared, error);
        if (!workers->programs[process])
            return false;
    }
    return true;
}

bool workers_greet(Workers *workers, const Host *host, LoomError *error)
{
    if (host->layout.process_count == 1)
        return true;
    char *plan = plan_to_text(host->plan, error);
    bool greeted = plan;
    for (int process = 1; greeted && process < host->layout.process_count; process++) {
        Program *program = workers->programs[process];
        Greeting greeting = {WIRE_VERSION, (uint32_t)strlen(plan), cores_descriptor(host->cores),
                             host->briefing};
        greeting.briefing.process = process;
        greeted = (program_write(program, &greeting, sizeof greeting, error) &&
                   program_write(program, plan, greeting.plan_bytes, error)) ||
                  workers_explain(workers, host->plan, process, error);
    }
    free(plan);
    return greeted;
}

void workers_interrupt(Workers *workers, int signal)
{
    for (int process = 1; process < workers->layout->process_count; process++)
        send(program_line(workers->programs[process]), &(char){(char)signal}, 1, MSG_NOSIGNAL);
}

static bool fail_in_process(const Workers *workers, const Plan *plan, int process, const char *how,
                            LoomError *error)
{
    char nodes[256] = "";
    for (int node = 0; node < plan->node_count; node++)
        if (workers->layout->process[node] == process)
            list_append(nodes, sizeof nodes, plan->nodes[node].name);
    return loom_fail_in(error, "%s: process \"%s\" %s", nodes,
                        workers->layout->process_names[process], how);
}

bool workers_explain(Workers *workers, const Plan *plan, int process, LoomError *error)
{
    Program *program = workers->programs[process];
    LoomError said = {""};
    if (recv(program_line(program), said.text, sizeof said.text - 1, MSG_DONTWAIT) > 0)
        *error = said;
    else if (program_finish(program, error))
        loom_fail(error, "it left before its work was done");
    return fail_in_process(workers, plan, process, "died", error);
}

bool workers_check(Workers *workers, const Host *host, LoomError *error)
{
    double now = clock_seconds(), patience = host->briefing.patience;
    if (host->layout.process_count == 1 || now < workers->next_look)
        return true;
    workers->next_look = now + vigil_seconds(patience);
    for (int process = 1; process < host->layout.process_count; process++) {
        if (!stays_stopped(program_id(workers->programs[process]),
                           &workers->stopped_looks[process]))
            continue;
        program_close(workers->programs[process]);
        workers->programs[process] = NULL;
        loom_fail(error, "it has not been continued in %g s", patience);
        return fail_in_process(workers, host->plan, process, "is stopped", error);
    }
    return true;
}

static bool await_exit(Program *program, double deadline, LoomError *error)
{
    struct pollfd line = {.fd = program_line(program), .events = POLLIN};
    int ready;
    do
        ready = poll(&line, 1, (int)MAX(0, (deadline - clock_seconds()) * 1e3));
    while (ready < 0 && errno == EINTR);
    return ready > 0 ? program_finish(program, error) : loom_fail(error, "it does not stop");
}

bool workers_close(Workers *workers, bool done, LoomError *error)
{
    for (size_t process = 1; process < COUNT_OF(workers->programs); process++) {
        if (workers->programs[process] && done)
            send(program_line(workers->programs[process]), &(char){WORD_DONE}, 1, MSG_NOSIGNAL);
        if (workers->programs[process])
            shutdown(program_line(workers->programs[process]), SHUT_WR);
    }
    double deadline = clock_seconds() + (done ? LEAVING_SECONDS : ABANDONING_SECONDS);
    bool clean = true;
    for (size_t process = 1; process < COUNT_OF(workers->programs); process++) {
        Program *program = workers->programs[process];
        if (program && !await_exit(program, deadline, error))
            clean = loom_fail_in(error, "process \"%s\"", workers->layout->process_names[process]);
        program_close(program);
        workers->programs[process] = NULL;
    }
    return clean;
}

/* ---- The worker's side ---- */

static bool read_line(int line, void *bytes, size_t count)
{
    ssize_t got;
    do
        got = recv(line, bytes, count, MSG_WAITALL);
    while (got < 0 && errno == EINTR);
    return got == (ssize_t)count;
}

static Plan *read_plan(int line, const Greeting *greeting, LoomError *error)
{
    if (greeting->version != WIRE_VERSION || greeting->plan_bytes > MAX_PLAN_BYTES) {
        loom_fail(error, "the worker is of another version of evloom");
        return NULL;
    }
    char *text = calloc(1, greeting->plan_bytes + 1);
    Plan *plan = NULL;
    if (text && read_line(line, text, greeting->plan_bytes))
        plan = plan_from_text(text, error);
    else
        loom_fail(error, "the plan did not arrive");
    free(text);
    return plan;
}

/* Until the line closes. It fails only if the first process is there, but stays stopped. */
static bool obey(int line, Host *host, LoomError *error)
{
    double patience = host->briefing.patience;
    char word = 0;
    int stopped_looks = 0;
    while (!stays_stopped(getppid(), &stopped_looks)) {
        struct pollfd item = {.fd = line, .events = POLLIN};
        if (poll(&item, 1, (int)ceil(1e3 * vigil_seconds(patience))) <= 0)
            continue;
        if (!read_line(line, &word, 1) || word == WORD_DONE)
            break;
        host_interrupt(host, word);
    }
    if (word != WORD_DONE)
        alarm(ABANDONING_SECONDS);
    return stopped_looks <= LOOKS_IN_PATIENCE ||
           loom_fail(error, "the first process is stopped, and has not been continued in %g s",
                     patience);
}

static bool serve(int line, const Plan *plan, const Greeting *greeting, LoomError *error)
{
    Cores *cores = cores_join(greeting->cores, error);
    Host *host = cores ? host_new(plan, &greeting->briefing, (Outside){0}, cores, error) : NULL;
    bool served = host && host_start(host, error) && obey(line, host, error);
    host_free(host);
    return served;
}

bool loom_work(LoomError *error)
{
    int line = program_own_line();
    if (line < 0)
        return loom_fail(error, "a worker is started by a run, and not by hand");
    Greeting greeting;
    if (!read_line(line, &greeting, sizeof greeting))
        return true; /* the run could not start, and says why itself */
    fcntl(line, F_SETFD, FD_CLOEXEC);
    fcntl(greeting.cores, F_SETFD, FD_CLOEXEC);
    locale_t callers = plain_locale_enter();
    Plan *plan = read_plan(line, &greeting, error);
    bool served = plan && serve(line, plan, &greeting, error);
    plan_free(plan);
    uselocale(callers);
    /* A failure is the supervisor's to report, if it is there to hear it. */
    return served || (send(line, error->text, strlen(error->text), MSG_NOSIGNAL) > 0 &&
                      !process_is_stopped(getppid()));
}
