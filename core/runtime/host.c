#include "runtime/host.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/error.h"
#include "base/thread.h"
#include "graph/options.h"
#include "runtime/actor.h"

Host *host_new(const Plan *plan, const Briefing *briefing, Outside outside, Cores *cores,
               LoomError *error)
{
    Host *host = calloc(1, sizeof *host);
    if (!host) {
        fail_errno(error, "cannot start");
        return NULL;
    }
    host->plan = plan;
    host->briefing = *briefing;
    host->cores = cores;
    host->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    host->stop_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    host->tcp = outside.tcp;
    pthread_mutex_init(&host->ending.lock, NULL);
    layout_init(&host->layout, plan, briefing->placement);
    if (((host->bell >= 0 && host->stop_bell >= 0) || fail_errno(error, "cannot start")) &&
        (host->memory = shared_memory_new(cores_descriptor(cores), error)) &&
        (!plan->train || options_apply(&train_type, plan->train, &host->train, error)) &&
        stored_open(&host->stored, plan->weights, &host->train, outside.copies, error) &&
        (host->context = context_new(host->layout.process_count > 1, error)) &&
        (!host->tcp || tcp_enter(host->tcp, host->context, error)))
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

static void join_actors(Host *host)
{
    for (int index = 0; index < host->plan->node_count; index++) {
        if (!host->actors[index])
            continue;
        pthread_join(host->threads[index], NULL);
        actor_free(host->actors[index]);
    }
}

void host_free(Host *host)
{
    if (!host)
        return;
    if (host->context) {
        host->stopping = true;
        zmq_ctx_shutdown(host->context);
        eventfd_write(host->stop_bell, 1);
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
    close(host->stop_bell);
    close(host->bell);
    free(host);
}
