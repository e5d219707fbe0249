/*
 * The processes of a run, whether the first has started the others, or a person or a launcher has.
 * Each keeps a control channel to the first, on which they meet, show that they live, and learn how
 * the run has ended.
 */
#ifndef RUNTIME_CLUSTER_CLUSTER_H
#define RUNTIME_CLUSTER_CLUSTER_H

#include "runtime/cluster/input_files.h"
#include "runtime/cluster/mpi.h"
#include "runtime/cluster/weights_transfer.h"
#include "runtime/transport/layout.h"
#include "runtime/transport/tcp.h"

/* The other end of a channel. */
typedef struct {
    Caller caller;
    bool present;
    bool has_stopped; /* or is lost */
    int silent_beats;
} ClusterPeer;

typedef struct Cluster Cluster;

/* Takes a message that came before all had met, or from a stranger, whose `process` is -1. */
typedef void Greeter(Cluster *cluster, const ControlMessage *message, int process);

/* Between cluster_watch() and cluster_part() a thread of its own has all that is not atomic or
 * `tcp`. */
struct Cluster {
    const Plan *plan;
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
    ClusterPeer
        peers[PLACEMENT_MAX_PROCESSES]; /* the first has all the others, and they only the first */
    bool connected;                     /* to the first */
    int rebuffs;                        /* handshakes with it that failed */
    Greeter *greet;
    bool met;
    double next_beat;

    pthread_t thread;
    bool watching;
    int nudge; /* wakes the thread when one of the next two has been set */
    atomic_bool interrupting, parting;
    int bell; /* it rings this when it has set one of the next two */
    atomic_bool interrupted, ended;
    atomic_int signal; /* of the interrupt, or 0 */
    LoomError cause;   /* once it has ended: why, or empty if the run is done */
    int lost;          /* the process whose loss that was, or -1 */
    bool silent;       /* it has not closed its connection */
};

/*
 * `own` is this process's number in the layout, unless the plan has a placement, which tells both.
 * `bell` is an eventfd. End with cluster_part(), then cluster_free().
 */
Cluster *cluster_new(const Plan *plan, const Layout *layout, int own,
                     const LoomRunSettings *settings, int bell, LoomError *error);

/* Deals with what comes until the next beat is due. */
void cluster_serve(Cluster *cluster);

/* Only the first cause counts. */
void cluster_end(Cluster *cluster, const char *cause);

/* False, with the cause, once the run has failed anywhere. */
bool cluster_check(const Cluster *cluster, LoomError *error);

/* From now on the channels are served however busy the process is. */
bool cluster_watch(Cluster *cluster, LoomError *error);

/* Passes an interrupt on to all the others. */
void cluster_interrupt(Cluster *cluster, int signal);

/* Tells the others that the run is done, or if there is a cause that it has failed. */
void cluster_part(Cluster *cluster, const char *cause);

/* NULL is harmless. */
void cluster_free(Cluster *cluster);

#endif
