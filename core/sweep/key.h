/* The key that a run's result is stored under: a digest of the program, its plans and its inputs.
 */
#ifndef SWEEP_KEY_H
#define SWEEP_KEY_H

#include "sweep/sweep.h"

/* For a run that has its settings. Fails if a graph would write outside the run's own folder. */
bool run_set_key(Sweep *sweep, Run *run, LoomError *error);

/* Fails if an input or a graph is no longer what the run's key was made of. */
bool run_check_key(Sweep *sweep, Run *run, LoomError *error);

#endif
