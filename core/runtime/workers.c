#include "runtime/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

enum {
    PATIENCE_SECONDS = 5,
    MAX_PLAN_BYTES = 1 << 28,
};

/* The first thing on a worker's line. The plan's text follows. */
typedef struct {
    uint32_t version;
    uint32_t plan_bytes;
    Briefing briefing;
} Greeting;

/* ---- The supervisor's side ---- */

static bool greet(Workers *workers, const Host *host, LoomError *error)
{
    char *plan = plan_to_text(host->plan, error);
    bool greeted = plan;
    for (int process = 1; greeted && process < host->layout.process_count; process++) {
        Program *program = workers->programs[process];
        Greeting greeting = {WIRE_VERSION, (uint32_t)strlen(plan), host->briefing};
        greeting.briefing.process = process;
        greeted = (program_write(program, &greeting, sizeof greeting, error) &&
                   program_write(program, plan, greeting.plan_bytes, error)) ||
                  workers_explain(workers, host->plan, process, error);
    }
    free(plan);
    return greeted;
}

bool workers_start(Workers *workers, const Host *host, const char *const *command, LoomError *error)
{
    static const char *const usual[] = {"evloom", "worker", NULL};
    workers->layout = &host->layout;
    for (int process = 1; process < host->layout.process_count; process++) {
        workers->programs[process] =
            program_start_partner(command ? command : usual, cores_descriptor(host->cores), error);
        if (!workers->programs[process])
            return false;
    }
    return host->layout.process_count == 1 || greet(workers, host, error);
}

void workers_interrupt(Workers *workers)
{
    for (int process = 1; process < workers->layout->process_count; process++)
        send(program_line(workers->programs[process]), "i", 1, MSG_NOSIGNAL);
}

static bool fail_in_process(const Workers *workers, const Plan *plan, int process, LoomError *error)
{
    char nodes[256] = "";
    for (int node = 0; node < plan->node_count; node++) {
        size_t used = strlen(nodes);
        if (workers->layout->process[node] == process)
            snprintf(nodes + used, sizeof nodes - used, "%s%s", used ? ", " : "",
                     plan->nodes[node].name);
    }
    return loom_fail_in(error, "%s: process \"%s\" died", nodes,
                        workers->layout->process_names[process]);
}

bool workers_explain(Workers *workers, const Plan *plan, int process, LoomError *error)
{
    Program *program = workers->programs[process];
    LoomError said = {""};
    if (recv(program_line(program), said.text, sizeof said.text - 1, MSG_DONTWAIT) > 0)
        *error = said;
    else if (program_finish(program, error))
        loom_fail(error, "it left before its work was done");
    return fail_in_process(workers, plan, process, error);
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

bool workers_close(Workers *workers, LoomError *error)
{
    for (size_t process = 1; process < COUNT_OF(workers->programs); process++)
        if (workers->programs[process])
            shutdown(program_line(workers->programs[process]), SHUT_WR);
    double deadline = clock_seconds() + PATIENCE_SECONDS;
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

static bool read_line(void *bytes, size_t count)
{
    ssize_t got;
    do
        got = recv(PROGRAM_LINE, bytes, count, MSG_WAITALL);
    while (got < 0 && errno == EINTR);
    return got == (ssize_t)count;
}

static Plan *read_plan(const Greeting *greeting, LoomError *error)
{
    if (greeting->version != WIRE_VERSION || greeting->plan_bytes > MAX_PLAN_BYTES) {
        loom_fail(error, "the worker is of another version of evloom");
        return NULL;
    }
    char *text = calloc(1, greeting->plan_bytes + 1);
    Plan *plan = NULL;
    if (text && read_line(text, greeting->plan_bytes))
        plan = plan_from_text(text, error);
    else
        loom_fail(error, "the plan did not arrive");
    free(text);
    return plan;
}

static bool serve(const Plan *plan, const Briefing *briefing, LoomError *error)
{
    Cores *cores = cores_join(PROGRAM_SHARED, error);
    Host *host = cores ? host_new(plan, briefing, cores, error) : NULL;
    bool started = host && host_start(host, error);
    for (char byte; started && read_line(&byte, 1);)
        host_interrupt(host);
    host_free(host);
    return started;
}

bool loom_work(LoomError *error)
{
    Greeting greeting;
    if (!read_line(&greeting, sizeof greeting))
        return loom_fail(error, "a worker is started by a run, and not by hand");
    fcntl(PROGRAM_LINE, F_SETFD, FD_CLOEXEC);
    fcntl(PROGRAM_SHARED, F_SETFD, FD_CLOEXEC);
    Plan *plan = read_plan(&greeting, error);
    bool served = plan && serve(plan, &greeting.briefing, error);
    plan_free(plan);
    /* A failure is the supervisor's to report, if it is there to hear it. */
    return served || send(PROGRAM_LINE, error->text, strlen(error->text), MSG_NOSIGNAL) > 0;
}
