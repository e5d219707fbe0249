/* What srun and mpirun tell a process: its rank, and how it finds the first. */
#ifndef RUNTIME_CLUSTER_LAUNCHER_H
#define RUNTIME_CLUSTER_LAUNCHER_H

#include "graph/placement.h"
#include "runtime/cluster/mpi.h"

/* Where the first process listens. */
typedef struct {
    char host[256]; /* empty for loopback */
    uint16_t port;  /* 0 if none was asked for */
    bool announced; /* only the first knows it, until launcher_announce_rendezvous() */
} Rendezvous;

/* Starts MPI if that is needed. */
bool launcher_choose_rendezvous(const Placement *placement, Mpi *mpi, Rendezvous *rendezvous,
                                LoomError *error);

/* Once the first listens. MPI is finished again, unless the ranks are to train together. */
bool launcher_announce_rendezvous(const Placement *placement, Mpi *mpi, Rendezvous *rendezvous,
                                  LoomError *error);

#endif
