/* evloom-mpi.so: the only code that is linked with MPI. */
#include <mpi.h>

#include "runtime/cluster/mpi.h"

/* MPI is itself one for each process, and one thread makes all these calls. */
static MPI_Request request;
static char cause[MPI_MAX_ERROR_STRING];

static const char *explain(int code)
{
    if (code == MPI_SUCCESS)
        return NULL;
    return MPI_Error_string(code, cause, &(int){0}) == MPI_SUCCESS ? cause : "it failed";
}

static const char *start(int *rank, int *ranks)
{
    int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    if (code == MPI_SUCCESS) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_rank(MPI_COMM_WORLD, rank);
        MPI_Comm_size(MPI_COMM_WORLD, ranks);
    }
    return explain(code);
}

static const char *broadcast(void *bytes, int count)
{
    return explain(MPI_Bcast(bytes, count, MPI_BYTE, 0, MPI_COMM_WORLD));
}

static const char *begin_sum(double *values, int count)
{
    return explain(
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request));
}

static const char *poll_sum(bool *summed)
{
    int done = 0;
    int code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    *summed = done;
    return explain(code);
}

static void finish(void)
{
    MPI_Finalize();
}

__attribute__((visibility("default")))
const MpiCalls evloom_mpi = {start, broadcast, begin_sum, poll_sum, finish};
