#include "runtime/cluster/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/plain_locale.h"

/* ---- Ranks ---- */

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/*
 * mpirun may itself run under Slurm, and so comes first. A batch script has SLURM_PROCID and
 * SLURM_NTASKS too, but is no step.
 */
static Starter find_starter(long *rank, long *ranks)
{
    *rank = number_in("OMPI_COMM_WORLD_RANK");
    *ranks = number_in("OMPI_COMM_WORLD_SIZE");
    if (*ranks)
        return STARTED_BY_MPI;
    *rank = number_in("PMI_RANK");
    *ranks = number_in("PMI_SIZE");
    if (*ranks && getenv("MPI_LOCALNRANKS")) /* srun may set the other two */
        return STARTED_BY_HYDRA;
    *rank = number_in("SLURM_PROCID");
    *ranks = number_in("SLURM_STEP_NUM_TASKS");
    return *ranks ? STARTED_BY_SLURM : STARTED_BY_HAND;
}

static bool make_copies(Plan *plan, Placement *placement, long ranks, LoomError *error)
{
    if (ranks > PLACEMENT_MAX_PROCESSES)
        return loom_fail(error, "%ld ranks are more than the limit of %d", ranks,
                         PLACEMENT_MAX_PROCESSES);
    placement->copies = true;
    placement->process_count = (int)ranks;
    for (int rank = 0; rank < ranks; rank++)
        if (!(placement->processes[rank].name = arena_printf(&plan->arena, error, "rank%d", rank)))
            return false;
    return true;
}

/* The MPI module is built for Open MPI, so under Hydra the ranks cannot use it. */
static bool check_hydra(const Placement *placement, LoomError *error)
{
    if (placement->copies)
        return loom_fail(error, "ranks that train together need Open MPI's mpirun, or srun; this "
                                "launcher is MPICH's");
    return placement->processes[0].host ||
           number_in("MPI_LOCALNRANKS") == placement->process_count ||
           loom_fail(error, "under MPICH's launcher, ranks on several hosts need a placement file "
                            "that gives the first process's host");
}

static bool take_rank(Plan *plan, Placement *placement, long rank, long ranks, LoomError *error)
{
    if (placement->process_count == 1 && !plan->train)
        return true;
    if (placement->process_count == 1 && !make_copies(plan, placement, ranks, error))
        return false;
    if (ranks != placement->process_count || rank < 0 || rank >= ranks)
        return loom_fail(error,
                         "this is rank %ld of %ld, but the graph has %d processes; start one rank "
                         "for each, or give --alone for runs that do not belong together",
                         rank, ranks, placement->process_count);
    placement->own = (int)rank;
    plan->placement = placement;
    return placement->starter != STARTED_BY_HYDRA || check_hydra(placement, error);
}

bool loom_graph_place(LoomGraph *graph, const LoomPlacing *placing, LoomError *error)
{
    long rank, ranks;
    Starter starter = find_starter(&rank, &ranks);
    bool by_rank = ranks > 1 && !placing->alone && !placing->process;
    if (!by_rank && !placing->process && !placing->file)
        return true;
    locale_t callers = plain_locale_enter();
    Placement *placement = placement_apply(graph, placing->file, placing->rule, error);
    uselocale(callers);
    if (!placement)
        return false;
    placement->starter = by_rank ? starter : STARTED_BY_HAND;
    if (!placing->process)
        return !by_rank || take_rank(graph, placement, rank, ranks, error);
    placement->own = placement_find(placement, placing->process, error);
    if (placement->own >= 0 && placement->process_count > 1)
        graph->placement = placement;
    return placement->own >= 0;
}

/* ---- Where they meet ---- */

/* The first host of one of Slurm's lists: "a01" of "a[01-04,7],b". */
static void slurm_first_host(const char *list, char *host, size_t room)
{
    size_t used = 0;
    for (bool bracketed = false; *list && *list != ',' && used + 1 < room;) {
        if (*list != '[' && *list != ']')
            host[used++] = *list;
        bracketed = *list == '[' || (bracketed && *list != ']');
        list++;
        if (bracketed && (*list == '-' || *list == ','))
            list += strcspn(list, "]");
    }
    host[used] = '\0';
}

/* Steps that share a host get different ports, all below those that the kernel hands out. */
static uint16_t slurm_port(void)
{
    uint64_t job = (uint64_t)number_in("SLURM_JOB_ID"), step = (uint64_t)number_in("SLURM_STEP_ID");
    return (uint16_t)(20000 + (loom_random(0, job) + step) % 12000);
}

bool launcher_choose_rendezvous(const Placement *placement, Mpi *mpi, Rendezvous *rendezvous,
                                LoomError *error)
{
    const char *host = placement->processes[0].host;
    *rendezvous = (Rendezvous){.port = (uint16_t)placement->port};
    snprintf(rendezvous->host, sizeof rendezvous->host, "%s", host ? host : "");
    if (placement->starter == STARTED_BY_SLURM) {
        const char *list = getenv("SLURM_STEP_NODELIST");
        if (!host && list && number_in("SLURM_STEP_NUM_NODES") > 1)
            slurm_first_host(list, rendezvous->host, sizeof rendezvous->host);
        rendezvous->port = rendezvous->port ? rendezvous->port : slurm_port();
    } else if (placement->starter == STARTED_BY_MPI && !host) {
        rendezvous->announced = true;
        if (number_in("OMPI_COMM_WORLD_LOCAL_SIZE") != placement->process_count)
            gethostname(rendezvous->host, sizeof rendezvous->host - 1);
    }
    if (!placement->copies && !rendezvous->announced)
        return true;
    return mpi_start(mpi, placement->own, placement->process_count, error) ||
           loom_fail_in(error, placement->copies
                                   ? "ranks that train together need MPI"
                                   : "without the first process's host in a placement file, the "
                                     "ranks find each other through MPI");
}

bool launcher_announce_rendezvous(const Placement *placement, Mpi *mpi, Rendezvous *rendezvous,
                                  LoomError *error)
{
    if (rendezvous->announced && !mpi_broadcast(mpi, rendezvous, sizeof *rendezvous, error))
        return false;
    if (!placement->copies)
        mpi_finish(mpi);
    return true;
}
