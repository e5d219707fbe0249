#include "runtime/actor/host.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"

Host *host_new(const Plan *plan, const Briefing *briefing, Outside outside, Cores *cores,
               LoomError *error)
{
    Host *host = memory_new(sizeof *host, error);
    if (!host)
        return NULL;
    *host = (Host){.plan = plan,
                   .transport = {.plan = plan, .briefing = *briefing, .tcp = outside.tcp},
                   .training = {.plan = plan, .rank = briefing->rank, .ranks = briefing->ranks},
                   .cores = cores,
                   .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                   .stop_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (((host->bell >= 0 && host->stop_bell >= 0) || fail_errno(error, "cannot start")) &&
        training_open(&host->training, outside.copies, error) &&
        transport_open(&host->transport, cores_descriptor(cores), error))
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

void host_stop(Host *host)
{
    host->stopping = true;
    zmq_ctx_shutdown(host->transport.context);
    eventfd_write(host->stop_bell, 1);
    host_interrupt(host, 0);
    /* A process that has died may have held cores, for which our actors would wait for ever. */
    cores_add(host->cores, host->plan->node_count);
}

void host_free(Host *host)
{
    if (!host)
        return;
    transport_close(&host->transport);
    stored_close(&host->training.stored);
    close(host->stop_bell);
    close(host->bell);
    free(host);
}
