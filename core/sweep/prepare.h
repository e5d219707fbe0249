/* What a run's graphs are given, and the key that its result is stored under. */
#ifndef SWEEP_PREPARE_H
#define SWEEP_PREPARE_H

#include "sweep/sweep.h"

/* Checks every run's graphs, reads every input, and gives the runs their settings and keys. */
bool sweep_prepare(Sweep *sweep, LoomError *error);

/* Fails if an input or a graph is no longer what the run's key was made of. */
bool run_check_key(Sweep *sweep, Run *run, LoomError *error);

#endif
