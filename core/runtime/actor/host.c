#include "runtime/actor/host.h"

bool host_open(Host *host, const int *copies, LoomError *error)
{
    const ProcessConfig *config = &host->transport.config;
    host->training = (Training){.plan = host->plan, .rank = config->rank, .ranks = config->ranks};
    return training_open(&host->training, copies, error) &&
           transport_open(&host->transport, cores_descriptor(host->cores), error);
}

void host_stop(Host *host)
{
    if (!host->transport.context)
        return;
    interrupt_raise(&host->stop, 0);
    zmq_ctx_shutdown(host->transport.context);
    interrupt_raise(&host->interrupt, 0);
    /* A process that has died may have held cores, for which our actors would wait for ever. */
    cores_add(host->cores, host->plan->node_count);
}

void host_close(Host *host)
{
    transport_close(&host->transport);
    stored_close(&host->training.stored);
}
