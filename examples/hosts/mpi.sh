#!/bin/sh
# [RANKS=3] [HOSTS=a,b,c] examples/hosts/mpi.sh GRAPH [NAME=VALUE...] [--placement FILE]
# With a placement each rank takes one of its processes. Without one, the ranks train together.

# Open MPI would otherwise tie each rank to one core.
exec mpirun -n "${RANKS:-3}" ${HOSTS:+--host "$HOSTS"} --oversubscribe --bind-to none \
    "${EVLOOM:-evloom}" run "$@"
