/* Digests of the files and folders that runs read. */
#ifndef SWEEP_INPUTS_H
#define SWEEP_INPUTS_H

#include "sweep/sweep.h"

/* Marks a sweep's folder, which is no part of any data that it lies in. */
#define SWEEP_MARK ".sweep"

void digest_of_text(const char *text, char digest[SWEEP_KEY_BYTES]);

/*
 * Notes that the run reads a path, and returns the digest of what is there: all of a folder; a
 * file with the labels, weights or names that are read from beside it; a script with the modules
 * and files beside it that it names. Each path is read once. The text lasts until the next call.
 */
const char *inputs_add(Sweep *sweep, Run *run, const char *path, LoomError *error);

/* A path's index among the sweep's inputs, or their count. A plugin's path is absolute there. */
size_t inputs_find(const Sweep *sweep, const char *path);

/* Fails if one of the run's inputs has been touched since it was read. */
bool inputs_check(const Sweep *sweep, const Run *run, LoomError *error);

#endif
