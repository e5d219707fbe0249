/* Deals a sweep's settings out to the graphs that take them. */
#ifndef SWEEP_PREPARE_H
#define SWEEP_PREPARE_H

#include "sweep/sweep.h"

/* Checks every run's graphs, reads every input, and gives the runs their settings and keys. */
bool sweep_prepare(Sweep *sweep, LoomError *error);

#endif
