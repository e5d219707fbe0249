/* One of a data set's recordings. They all lie on one sensor, whatever each of them states. */
#ifndef DATASETS_SET_RECORDING_H
#define DATASETS_SET_RECORDING_H

#include "datasets/remarks.h"
#include "formats/recording.h"

#define RECORDING_NAMES                                                                            \
    "@(*.@(dat|raw|aedat|aedat4|es|bin|npy|csv|h5|hdf5|hdf|bag|mcap|db3)|"                         \
    "!(classes*|readme*|licen[cs]e*).txt)"

/* These are recordings where one is expected. Elsewhere they may be downloads, or other arrays. */
#define ARCHIVE_ENDINGS "@(gz|zst|zstd|bz2|zip)"
#define POSSIBLE_RECORDING_NAMES "@(" RECORDING_NAMES "|*.@(npz|mat)|!(*.tar)." ARCHIVE_ENDINGS ")"

/* The smallest that holds both. */
LoomSensor sensor_holding(LoomSensor a, LoomSensor b);

/* Refuses a recording whose extent is larger than the sensor. */
bool set_recording_check_size(const char *path, LoomSensor extent, LoomSensor sensor,
                              LoomError *error);

/* In all that follow, `reading` is the data set's, and has its sensor. */

Recording *set_recording_open(const char *path, const RecordingOptions *reading, LoomError *error);

/* Reads all that is selected into a room (see event_room.h). A larger recording is refused. */
bool set_recording_read(Recording *file, const char *path, const RecordingOptions *reading,
                        LoomMessage *room, LoomError *error);

/* Notes what reading has shown so far. */
void set_recording_remark(const Recording *file, const char *path, const RecordingOptions *reading,
                          Remarks *remarks);

/* For scoring, adds how the training of the node's weights read its tables. */
RecordingOptions reading_as_trained(RecordingOptions reading, LoomNode *node);

#endif
