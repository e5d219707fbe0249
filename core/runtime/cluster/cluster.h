/*
 * The processes of a run, whether the first has started the others, or a person or a launcher has.
 * Each keeps a control channel to the first, on which they meet, show that they live, and learn how
 * the run has ended.
 */
#ifndef RUNTIME_CLUSTER_CLUSTER_H
#define RUNTIME_CLUSTER_CLUSTER_H

#include "runtime/actor/host.h"
#include "runtime/cluster/input_files.h"
#include "runtime/cluster/mpi.h"
#include "runtime/cluster/weights_transfer.h"

/* The other end of a channel. */
typedef struct {
    RoutingId routing_id;
    bool present;
    bool has_stopped; /* or is lost */
    int missed_heartbeats;
} ClusterPeer;

typedef struct Cluster Cluster;

/* Takes a message that came before all had met, or from a stranger, whose `process` is -1. */
typedef void RendezvousHandler(Cluster *cluster, const ControlMessage *message, int process);

/* Between cluster_watch() and cluster_part() a thread of its own has all that is not atomic or
 * `tcp`. */
struct Cluster {
    const Plan *plan;
    const Layout *layout;
    const Placement *placement; /* NULL if the first has started the others */
    int own, count;
    const char *names[PLACEMENT_MAX_PROCESSES];
    const LoomRunSettings *settings;
    ControlChannel channel;
    Endpoint first;
    Tcp tcp;
    Mpi mpi;
    InputFiles files;
    WeightsTransfer transfer;
    ClusterPeer peers[PLACEMENT_MAX_PROCESSES]; /* of the first, all others; of those, the first */
    bool connected;                             /* to the first */
    int failed_handshakes;                      /* with it */
    double heard_at;                            /* its latest message came then */
    RendezvousHandler *on_rendezvous;
    bool met;
    double next_heartbeat;

    pthread_t thread;
    bool watching;
    Interrupt *interrupt; /* the host's, which the thread passes on to all the others */
    int parting_event;    /* wakes the thread once `parting` is set */
    int ended_event;      /* wakes the run once `ended` is */
    atomic_bool parting, ended;
    LoomError cause; /* once it has ended: why, or empty if the run is done */
    int lost;        /* the process whose loss that was, or -1 */
    bool silent;     /* it has not closed its connection */
};

/* The host's transport need not be open yet. End with cluster_part(), then cluster_free(). */
Cluster *cluster_new(Host *host, const LoomRunSettings *settings, int ended_event,
                     LoomError *error);

/* Deals with what comes until the next heartbeat is due or, if asked, an interrupt. */
void cluster_serve(Cluster *cluster, bool until_interrupt);

/* Only the first cause counts. */
void cluster_end(Cluster *cluster, const char *cause);

/* False, with the cause, once the run has failed anywhere. */
bool cluster_check(const Cluster *cluster, LoomError *error);

/* From now on the channels are served however busy the process is. */
bool cluster_watch(Cluster *cluster, LoomError *error);

/* Tells the others that the run is done, or if there is a cause that it has failed. */
void cluster_part(Cluster *cluster, const char *cause);

/* NULL is harmless. */
void cluster_free(Cluster *cluster);

#endif
