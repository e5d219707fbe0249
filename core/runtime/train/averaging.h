/*
 * A step of several batches, on one process or over ranks. Each batch begins from the same
 * parameters and running statistics, and the step takes the mean of what they leave. The sums are
 * doubles, which hold those of a few floats exactly, so that their order does not show.
 */
#ifndef RUNTIME_TRAIN_AVERAGING_H
#define RUNTIME_TRAIN_AVERAGING_H

#include "runtime/train/parameters.h"

/* After `start`, whether or not the steps have several batches. */
bool averaging_start(Parameters *parameters, LoomError *error);

/* After a batch: moves the gradients into the sums, and likewise the statistics. */
void averaging_add(Parameters *parameters);

/* After a step: makes the means the gradients and statistics, and clears the sums. */
void averaging_finish(Parameters *parameters);

#endif
