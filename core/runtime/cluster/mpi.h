/*
 * MPI, through a module that is built only where there is one, and loaded only by runs that need
 * it. All calls come from one thread.
 */
#ifndef RUNTIME_CLUSTER_MPI_H
#define RUNTIME_CLUSTER_MPI_H

#include <evloom/node.h>

/* What the module exports as `evloom_mpi`. Those that can fail give a cause, and else NULL. */
typedef struct {
    const char *(*start)(int *rank, int *ranks);
    const char *(*broadcast)(void *bytes, int count);
    const char *(*begin_sum)(double *values, int count);
    const char *(*poll)(bool *summed);
    void (*finish)(void);
} MpiCalls;

/* Zeroed, it has not started. */
typedef struct {
    const MpiCalls *calls;
} Mpi;

/* Fails unless MPI numbers the ranks as the launcher did. A process can start it only once. */
bool mpi_start(Mpi *mpi, int rank, int ranks, LoomError *error);

/* From the first rank. */
bool mpi_broadcast(Mpi *mpi, void *bytes, size_t count, LoomError *error);

/* Whether a wait for the other ranks should go on; if not it sets the cause. */
typedef bool MpiKeepWaiting(const void *context, LoomError *error);

/* Replaces each value by its sum over the ranks. After a failure MPI must not be used again. */
bool mpi_sum(Mpi *mpi, double *values, size_t count, MpiKeepWaiting *goes_on, const void *context,
             LoomError *error);

/* Waits for the other ranks, so it is not for a run that has failed. Harmless twice. */
void mpi_finish(Mpi *mpi);

#endif
