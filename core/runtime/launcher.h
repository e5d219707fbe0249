/* What srun and mpirun tell a process: its rank, and how it finds the first. */
#ifndef RUNTIME_LAUNCHER_H
#define RUNTIME_LAUNCHER_H

#include "graph/placement.h"
#include "runtime/mpi.h"

/* Where the first process listens. */
typedef struct {
    char host[256]; /* empty for loopback */
    uint16_t port;  /* 0 if none was asked for */
    bool announced; /* only the first knows it, until launcher_announce_venue() */
} Venue;

/* Starts MPI if that is needed. */
bool launcher_choose_venue(const Placement *placement, Mpi *mpi, Venue *venue, LoomError *error);

/* Once the first listens. MPI is finished again, unless the ranks are to train together. */
bool launcher_announce_venue(const Placement *placement, Mpi *mpi, Venue *venue, LoomError *error);

#endif
