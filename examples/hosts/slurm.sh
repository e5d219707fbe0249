#!/bin/sh
# sbatch examples/hosts/slurm.sh GRAPH [NAME=VALUE...] [--placement FILE]
# With a placement each task takes one of its processes. Without one, the tasks train together.
#SBATCH --ntasks=3
#SBATCH --job-name=evloom

# Only tasks that train together need --mpi=pmix.
exec srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    "${EVLOOM:-evloom}" run "$@"
