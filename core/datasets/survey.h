/* A first look at a data set's recording: what it is, and whether it can be read. */
#ifndef DATASETS_SURVEY_H
#define DATASETS_SURVEY_H

#include "datasets/set_recording.h"

typedef enum {
    SURVEY_HEAD,    /* reads only the first events */
    SURVEY_MEASURE, /* and the rest, if the file does not state its sensor */
    SURVEY_WHOLE,
} SurveyDepth;

typedef struct {
    uint64_t content; /* a fingerprint of the first events, whatever the format and the clock */
    int64_t bytes;
    size_t events;       /* that were read */
    int64_t first, last; /* the time of the first event, and the latest that was read */
    int64_t shift;       /* what Metavision's readers subtract from its times, or 0 */
    LoomSensor sensor;   /* as the file states it, or else the extent of what was read */
    bool sensor_stated;
} Survey;

/* An empty file is a recording without events. `reading` is the data set's; `remarks` may be NULL.
 */
bool survey_recording(const char *path, const RecordingOptions *reading, SurveyDepth depth,
                      Remarks *remarks, Survey *survey, LoomError *error);

/* The size of a file or of a bag's files, or 0 if there is none. */
int64_t file_bytes(const char *path);

#endif
