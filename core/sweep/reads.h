/*
 * The files that a run turns out to read, beside the inputs that its key covers: a script's modules
 * and tables, a plugin's libraries, the photos of a label file. Each of the run's processes appends
 * them to the file that READS_VARIABLE names, as a letter, the path and a zero byte.
 */
#ifndef SWEEP_READS_H
#define SWEEP_READS_H

#include "sweep/sweep.h"

#define READS_VARIABLE "EVLOOM_READS"
#define READS_FILE ".reads"

enum {
    READS_READ = 'r',
    READS_WRITTEN = 'w', /* such a file is an output or a cache, and does not count */
};

/* Before a stage starts or resumes. */
bool reads_begin(const Sweep *sweep, const Run *run, LoomError *error);

/* Fails if a file that the run has read has changed since reads_begin(), or that was not called. */
bool reads_check(const Sweep *sweep, const Run *run, LoomError *error);

/* After the last stage: leaves only the files that count in the list. */
bool reads_end(const Sweep *sweep, const Run *run, LoomError *error);

/* Of the paths in that list, and of what those files hold now. */
bool reads_digest(Sweep *sweep, const Run *run, Digest *digest, LoomError *error);

#endif
