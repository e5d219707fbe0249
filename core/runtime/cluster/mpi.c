#include "runtime/cluster/mpi.h"

#include <dlfcn.h>
#include <time.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/shipped.h"

enum {
    SUM_VALUES = 1 << 26 /* MPI counts in an int */
};

static bool succeeded(const char *cause, LoomError *error)
{
    return !cause || loom_fail(error, "MPI: %s", cause);
}

static bool load_module(Mpi *mpi, LoomError *error)
{
    Arena arena = {0};
    const char *path = shipped_module("evloom-mpi.so", &arena);
    if (!path) {
        arena_free(&arena);
        return loom_fail(error, "this evloom was built without it; install libopenmpi-dev, and "
                                "run `make` again");
    }
    /* MPI's own plugins need its symbols, and it cannot be unloaded. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    arena_free(&arena);
    mpi->calls = module ? dlsym(module, "evloom_mpi") : NULL;
    return mpi->calls || loom_fail(error, "%s", dlerror());
}

bool mpi_start(Mpi *mpi, int rank, int ranks, LoomError *error)
{
    if (!load_module(mpi, error))
        return false;
    int its_rank, its_ranks;
    return succeeded(mpi->calls->start(&its_rank, &its_ranks), error) &&
           ((its_rank == rank && its_ranks == ranks) ||
            loom_fail(error, "it does not see the %d ranks; srun needs --mpi=pmix", ranks));
}

bool mpi_broadcast(Mpi *mpi, void *bytes, size_t count, LoomError *error)
{
    return succeeded(mpi->calls->broadcast(bytes, (int)count), error);
}

/* MPI moves data only while it is polled. The longer a wait, the likelier that a rank is late. */
static bool await_sum(Mpi *mpi, MpiKeepWaiting *goes_on, const void *context, LoomError *error)
{
    double start = clock_seconds();
    for (bool summed = false; succeeded(mpi->calls->poll(&summed), error);) {
        if (summed)
            return true;
        if (!goes_on(context, error))
            return false;
        double pause = MIN((clock_seconds() - start) / 256, 1e-3);
        if (pause > 1e-6)
            nanosleep(&(struct timespec){.tv_nsec = (long)(pause * 1e9)}, NULL);
    }
    return false;
}

bool mpi_sum(Mpi *mpi, double *values, size_t count, MpiKeepWaiting *goes_on, const void *context,
             LoomError *error)
{
    for (size_t at = 0; at < count; at += SUM_VALUES)
        if (!succeeded(mpi->calls->begin_sum(values + at, (int)MIN(SUM_VALUES, count - at)),
                       error) ||
            !await_sum(mpi, goes_on, context, error))
            return false;
    return true;
}

void mpi_finish(Mpi *mpi)
{
    if (mpi->calls)
        mpi->calls->finish();
    mpi->calls = NULL;
}
