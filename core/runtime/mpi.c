#include "runtime/mpi.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

enum {
    SUM_VALUES = 1 << 26 /* MPI counts in an int */
};

/* It lies beside the program in a build, and under lib once installed. */
static bool find_module(char path[PATH_MAX + 32])
{
    static const char *const places[] = {"", "../lib/evloom/"};
    char program[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(places); i++) {
        snprintf(path, PATH_MAX + 32, "%.*s/%sevloom-mpi.so", (int)(slash - program), program,
                 places[i]);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static bool succeeded(const char *cause, LoomError *error)
{
    return !cause || loom_fail(error, "MPI: %s", cause);
}

bool mpi_start(Mpi *mpi, int rank, int ranks, LoomError *error)
{
    char path[PATH_MAX + 32];
    if (!find_module(path))
        return loom_fail(error, "this evloom was built without it; install libopenmpi-dev, and "
                                "run `make` again");
    /* MPI's own plugins need its symbols, and it cannot be unloaded. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    mpi->calls = module ? dlsym(module, "evloom_mpi") : NULL;
    if (!mpi->calls)
        return loom_fail(error, "%s", dlerror());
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
static bool await_sum(Mpi *mpi, MpiPatience *goes_on, const void *context, LoomError *error)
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

bool mpi_sum(Mpi *mpi, double *values, size_t count, MpiPatience *goes_on, const void *context,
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
