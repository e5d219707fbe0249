#include "runtime/cluster/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/interruption.h"
#include "base/numbers.h"
#include "graph/nearest.h"
#include "runtime/cluster/control.h"

enum {
    LEAVING_SECONDS = 5,
    MAX_PLAN_BYTES = 1 << 28,
};

/* All that a worker reads from the program that starts it, but for the plan's text behind it. */
typedef struct {
    uint32_t version;
    uint32_t plan_bytes;
    int32_t cores; /* a descriptor */
    ProcessConfig config;
} WorkerSetup;

static bool closes_by(int descriptor, double deadline)
{
    return interruption_await(descriptor, deadline) == AWAITED_INPUT;
}

/* ---- The first process ---- */

bool workers_start(Workers *workers, const char *const *command, ProcessConfig config, Cores *cores,
                   LoomError *error)
{
    static const char *const usual[] = {"evloom", "worker", NULL};
    char *plan = plan_to_text(workers->plan, error);
    if (!plan)
        return false;
    WorkerSetup setup = {CONTROL_VERSION, (uint32_t)strlen(plan), cores_descriptor(cores), config};
    bool started = true;
    for (int process = 1; started && process < workers->layout->process_count; process++) {
        Program *program = workers->programs[process] =
            program_start_partner(command ? command : usual, setup.cores, error);
        setup.config.process = process;
        started = program && program_write(program, &setup, sizeof setup, error) &&
                  program_write(program, plan, setup.plan_bytes, error);
    }
    free(plan);
    return started;
}

bool workers_explain(Workers *workers, int process, bool silent, LoomError *error)
{
    Program *program = workers->programs[process];
    if (!silent && closes_by(program_socket(program), clock_seconds() + 1)) {
        if (program_finish(program, error))
            loom_fail(error, "it left before its work was done");
        loom_fail_in(error, "process \"%s\" died", workers->layout->process_names[process]);
    }
    program_close(program);
    workers->programs[process] = NULL;
    char nodes[256] = "";
    for (int node = 0; node < workers->plan->node_count; node++)
        if (workers->layout->process[node] == process)
            list_append(nodes, sizeof nodes, workers->plan->nodes[node].name);
    return loom_fail_in(error, "%s", nodes);
}

bool workers_check(Workers *workers, LoomError *error)
{
    for (int process = 1; process < workers->layout->process_count; process++)
        if (closes_by(program_socket(workers->programs[process]), 0))
            return workers_explain(workers, process, false, error);
    return true;
}

bool workers_close(Workers *workers, bool done, LoomError *error)
{
    for (size_t process = 1; process < COUNT_OF(workers->programs); process++)
        if (workers->programs[process])
            shutdown(program_socket(workers->programs[process]), SHUT_WR);
    double deadline = clock_seconds() + (done ? LEAVING_SECONDS : WORKER_ABANDONING_SECONDS);
    bool clean = true;
    for (size_t process = 1; process < COUNT_OF(workers->programs); process++) {
        Program *program = workers->programs[process];
        if (program && closes_by(program_socket(program), deadline) &&
            !program_finish(program, error))
            clean = loom_fail_in(error, "process \"%s\"", workers->layout->process_names[process]);
        program_close(program);
    }
    return clean;
}

/* ---- A worker ---- */

static bool read_exactly(int descriptor, void *bytes, size_t count)
{
    ssize_t got;
    do
        got = recv(descriptor, bytes, count, MSG_WAITALL);
    while (got < 0 && errno == EINTR);
    return got == (ssize_t)count;
}

Plan *worker_read_config(ProcessConfig *config, Cores **cores, LoomError *error)
{
    int descriptor = program_own_socket();
    WorkerSetup setup;
    loom_fail(error, "%s", descriptor < 0 ? "a worker is started by a run, and not by hand" : "");
    if (descriptor < 0 || !read_exactly(descriptor, &setup, sizeof setup))
        return NULL;
    if (setup.version != CONTROL_VERSION || setup.plan_bytes > MAX_PLAN_BYTES) {
        loom_fail(error, "the worker is of another version of evloom");
        return NULL;
    }
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    fcntl(setup.cores, F_SETFD, FD_CLOEXEC);
    *config = setup.config;
    *cores = cores_join(setup.cores, error);
    char *text = *cores ? calloc(1, setup.plan_bytes + 1) : NULL;
    Plan *plan = text && read_exactly(descriptor, text, setup.plan_bytes)
                     ? plan_from_text(text, error)
                     : NULL;
    free(text);
    return plan;
}

bool worker_is_orphaned(void)
{
    return closes_by(program_own_socket(), 0);
}
