#include "runtime/host.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>
#include <zmq.h>

#include "base/error.h"
#include "base/thread.h"
#include "graph/options.h"
#include "runtime/actor.h"

static bool open_context(Host *host, LoomError *error)
{
    const int max_sockets = 3 * PLAN_MAX_EDGES + 4 * PLAN_MAX_NODES;
    host->context = zmq_ctx_new();
    return (host->context && zmq_ctx_set(host->context, ZMQ_MAX_SOCKETS, max_sockets) == 0 &&
            zmq_ctx_set(host->context, ZMQ_IO_THREADS, host->layout.process_count > 1) == 0) ||
           wire_fail(error, "start ZeroMQ");
}

Host *host_new(const Plan *plan, const Briefing *briefing, Outside outside, Cores *cores,
               LoomError *error)
{
    Host *host = calloc(1, sizeof *host);
    int bell = host ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (bell < 0) {
        fail_errno(error, "cannot start");
        free(host);
        cores_free(cores);
        return NULL;
    }
    host->plan = plan;
    host->briefing = *briefing;
    host->cores = cores;
    host->bell = bell;
    host->tcp = outside.tcp;
    pthread_mutex_init(&host->ending.lock, NULL);
    layout_init(&host->layout, plan, briefing->placement);
    if ((host->memory = shared_memory_new(cores_descriptor(cores), error)) &&
        (!plan->train || options_apply(&train_type, plan->train, &host->train, error)) &&
        stored_open(&host->stored, plan->weights, &host->train, outside.copies, error) &&
        open_context(host, error) && (!host->tcp || tcp_enter(host->tcp, host->context, error)))
        return host;
    host_free(host);
    return NULL;
}

void host_interrupt(Host *host, int signal)
{
    atomic_compare_exchange_strong(&host->signal, &(int){0}, signal);
    atomic_store(&host->interrupted, true);
    eventfd_write(host->bell, 1);
}

bool host_attach(const Host *host, void *socket, int process, int connection, bool binds,
                 LoomError *error)
{
    bool local = process == host->briefing.process;
    if (host->tcp && !local)
        return tcp_attach(host->tcp, socket, process, connection, binds, error);
    Address address = address_of(local ? NULL : &host->briefing.folder, "edge", connection);
    return (binds ? socket_bind : socket_connect)(socket, address, error);
}

bool host_shares_memory(const Host *host)
{
    return !host->tcp;
}

static bool start_actor(Host *host, int index, LoomError *error)
{
    LoomNode *actor = actor_new(host, index, error);
    if (!actor)
        return false;
    if (!thread_start(&host->threads[index], actor_live, actor, error)) {
        actor_free(actor);
        return false;
    }
    host->actors[index] = actor;
    return true;
}

bool host_start(Host *host, LoomError *error)
{
    for (int index = 0; index < host->plan->node_count; index++)
        if (host->layout.process[index] == host->briefing.process &&
            !start_actor(host, index, error))
            return loom_fail_in(error, "%s", host->plan->nodes[index].name);
    return true;
}

/* A node may be blocked on a pipe for ever. Cancelling acts only while its core is paused. */
static void join_actors(Host *host)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    for (int index = 0; index < host->plan->node_count; index++) {
        if (!host->actors[index])
            continue;
        if (pthread_timedjoin_np(host->threads[index], NULL, &deadline) != 0) {
            pthread_cancel(host->threads[index]);
            pthread_join(host->threads[index], NULL);
        }
        actor_free(host->actors[index]);
    }
}

void host_free(Host *host)
{
    if (!host)
        return;
    private_folder_remove(&host->briefing.folder);
    if (host->context) {
        host->stopping = true;
        zmq_ctx_shutdown(host->context);
        host_interrupt(host, 0); /* wakes the sources that wait for input */
        /* A process that has died may have held cores, for which our actors would wait for ever. */
        cores_add(host->cores, host->plan->node_count);
        join_actors(host);
        if (host->tcp)
            tcp_leave(host->tcp);
        context_close(host->context);
    }
    stored_close(&host->stored);
    shared_memory_free(host->memory);
    cores_free(host->cores);
    close(host->bell);
    free(host);
}
