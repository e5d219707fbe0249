/* Reads through a ClassSet's files, and keeps what trained a model out of its scores. */
#ifndef DATASETS_CLASS_SELECTION_H
#define DATASETS_CLASS_SELECTION_H

#include "datasets/class_set.h"

/*
 * Finds the sensor unless it is known, and the `content` of the samples that will be used. Samples
 * may change their split, or be left out. In training, the provenance gains them.
 */
bool select_samples(ClassSet *set, LoomError *error);

#endif
