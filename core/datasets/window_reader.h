/* Reads windows of a data set's recordings by seeking, and keeps a few of the files open. */
#ifndef DATASETS_WINDOW_READER_H
#define DATASETS_WINDOW_READER_H

#include "datasets/data_set.h"
#include "formats/recording.h"

#define RECORDING_NAMES                                                                            \
    "@(*.@(dat|raw|aedat|aedat4|es|bin|npy|csv|h5|hdf5|bag)|"                                      \
    "!(classes*|readme*|licen[cs]e*).txt)"

/*
 * Unless the sensor is known, takes the size that the first of these files states, or
 * else the extent of their events.
 */
bool find_sensor(LoomSensor *sensor, const char *const *paths, size_t count, LoomError *error);

/*
 * Reads all that is selected into `room`, which begins zeroed and grows. Give its data to free().
 */
bool read_selection(LoomMessage *room, Recording *file, LoomEvents *events, LoomError *error);

/* The half-open span of times that holds these events, in any order; from 0 to 1 without any. */
void span_of(const LoomEvents *events, int64_t *t_start, int64_t *t_end);

/* The size that a file states, or else the extent of these events. */
LoomSensor extent_of(const Recording *file, const LoomEvents *events);

/* Fails if that is larger than the data set's sensor. */
bool check_extent(const char *path, const Recording *file, const LoomEvents *events,
                  LoomSensor sensor, LoomError *error);

/* A Layout's `read` and `close`. */
bool read_window(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error);
void close_window_reader(DataSet *set);

#endif
