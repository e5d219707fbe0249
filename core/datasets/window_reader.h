/* Reads windows of a data set's recordings by seeking, and keeps a few of the files open. */
#ifndef DATASETS_WINDOW_READER_H
#define DATASETS_WINDOW_READER_H

#include "datasets/data_set.h"

/*
 * Unless the sensor is known, takes the size that the first of these files states, or else the
 * extent of their events.
 */
bool find_sensor(DataSet *set, const char *const *paths, size_t count, LoomError *error);

/* A Layout's `read` and `close`. */
bool read_window(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error);
void close_window_reader(DataSet *set);

#endif
