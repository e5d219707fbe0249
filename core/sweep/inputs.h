/* The files and folders that runs read. */
#ifndef SWEEP_INPUTS_H
#define SWEEP_INPUTS_H

#include "sweep/sweep.h"

/*
 * Notes that the run reads a path, and returns its digest_of_input(). Each path is read once. The
 * text lasts until the next call.
 */
const char *inputs_add(Sweep *sweep, Run *run, const char *path, LoomError *error);

/* A path's index among the sweep's inputs, or their count. A plugin's path is absolute there. */
size_t inputs_find(const Sweep *sweep, const char *path);

/* Fails if one of the run's inputs has been touched since it was read. */
bool inputs_check(const Sweep *sweep, const Run *run, LoomError *error);

/* Whether the run has a node of one of this plugin's types. */
bool run_uses_plugin(const Sweep *sweep, const Run *run, const char *plugin);

#endif
