/* Adds recordings, each with a file of boxes, to a split. Their faults are found on the way. */
#ifndef DATASETS_LABELLED_RECORDINGS_H
#define DATASETS_LABELLED_RECORDINGS_H

#include "datasets/data_set.h"
#include "datasets/survey.h"

typedef struct {
    const char *path, *labels;
    const char *frame_times; /* a list of more labelled times, one on each line; or NULL */
    Survey survey;
} LabelledRecording;

/*
 * Fills in a survey. Unless the sensor is known, it becomes the size that the file states, or else
 * grows to hold the events. Larger recordings are refused from then on.
 */
bool data_set_survey(DataSet *set, const char *path, Survey *survey, LoomError *error);

bool add_labelled_recordings(DataSet *set, SplitName name, LabelledRecording *recordings,
                             size_t count, Split *split, LoomError *error);

#endif
