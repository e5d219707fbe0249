#!/bin/bash
# One sweep, shared by a job array. Its arguments are those of `evloom sweep`:
#
#   sbatch examples/slurm/sweep.sbatch n_cars data=/data/n-cars pretrained=resnet34.safetensors
#
# The tasks must see the same working folder. Each writes the report as it ends, so the last one's
# is whole. After a time limit, submit it again: it goes on from the checkpoints.
#
#SBATCH --job-name=evloom-sweep
#SBATCH --array=1-16
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=4G
#SBATCH --time=24:00:00
#SBATCH --requeue

set -eu
exec "${EVLOOM:-evloom}" sweep "$@" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --threads "$SLURM_CPUS_PER_TASK"
