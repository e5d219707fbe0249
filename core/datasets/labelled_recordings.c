#include "datasets/labelled_recordings.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "datasets/label_clock.h"
#include "datasets/lines.h"
#include "datasets/moments.h"
#include "datasets/split.h"

/* Reading all of a large data set would take as long as an epoch. */
enum {
    SMALL_FILE_BYTES = 8 << 20,
    LARGE_FILES_MEASURED = 16,
};

bool data_set_survey(DataSet *set, const char *path, Survey *survey, LoomError *error)
{
    RecordingOptions *reading = &set->settings.reading;
    bool small = file_bytes(path) <= SMALL_FILE_BYTES;
    bool measures = !set->sensor_known && (small || set->measured++ < LARGE_FILES_MEASURED);
    SurveyDepth depth = small && set->settings.trains ? SURVEY_WHOLE
                        : measures                    ? SURVEY_MEASURE
                                                      : SURVEY_HEAD;
    if (!survey_recording(path, reading, depth, &set->remarks, survey, error))
        return false;
    set->contents = loom_random(set->contents, (uint64_t)survey->bytes);
    if (!set->sensor_known)
        reading->sensor = sensor_holding(reading->sensor, survey->sensor);
    set->sensor_known |= survey->sensor_stated;
    return set_recording_check_size(path, survey->sensor, reading->sensor, error);
}

typedef LIST(BoxMoment) BoxMoments;

static bool take_time(void *context, char *line, LoomError *error)
{
    char *end;
    BoxMoment moment = {.t = strtoll(line, &end, 10)};
    return *end || moment.t < 0 || moment.t >= EVENT_MAX_TIME
               ? loom_fail(error, "expected a time in whole microseconds")
               : LIST_ADD((BoxMoments *)context, moment, error);
}

static int by_time(const void *first, const void *second)
{
    int64_t a = ((const BoxMoment *)first)->t, b = ((const BoxMoment *)second)->t;
    return (a > b) - (a < b);
}

/* An array of boxes cannot say that a frame shows no object. */
static bool add_frames(const char *path, BoxList *labels, LoomError *error)
{
    BoxMoments all = {0};
    bool added = read_lines(path, take_time, &all, error);
    for (size_t i = 0; added && i < labels->moment_count; i++)
        added = LIST_ADD(&all, labels->moments[i], error);
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_time);
    free(labels->moments);
    labels->moments = all.items;
    labels->moment_count = all.count;
    return added;
}

/* Names that are gathered get their numbers by chance, so a number must not stand for one. */
static bool check_naming(DataSet *set, const char *path, const BoxList *labels, LoomError *error)
{
    if (labels->numbered)
        set->numbered = path;
    if (set->classes_fixed || !set->numbered || !*set->classes)
        return true;
    return loom_fail(error,
                     "the labels give classes both by name (%.300s) and by number (in %.400s); "
                     "give classes=NAME,NAME in the order of the numbers",
                     set->classes, set->numbered);
}

static bool align(DataSet *set, const LabelledRecording *recording, BoxList *labels,
                  LoomError *error)
{
    const Survey *survey = &recording->survey;
    if (!survey->events && labels->box_count)
        return loom_fail(error, "%.500s has no events", recording->path);
    Timeline timeline = {.path = recording->path,
                         .first = survey->first,
                         .last = survey->last,
                         .shift = survey->shift,
                         .file = set_recording_open(recording->path, &set->settings.reading, error),
                         .window_us = set->settings.window_us,
                         .choice = set->settings.label_clock};
    bool aligned = timeline.file && labels_align(labels, &timeline, &set->remarks, error);
    recording_close(timeline.file);
    return aligned;
}

static bool add_recording(DataSet *set, SplitName name, const LabelledRecording *recording,
                          Split *split, LoomError *error)
{
    BoxList labels;
    if (!box_file_read(recording->labels, (ClassNames){set->classes, !set->classes_fixed}, &labels,
                       error))
        return false;
    Clip clip = {.path = recording->path,
                 .content = recording->survey.content,
                 .origin = recording->survey.first};
    bool added = check_naming(set, recording->labels, &labels, error) &&
                 (!recording->frame_times || add_frames(recording->frame_times, &labels, error)) &&
                 align(set, recording, &labels, error) &&
                 moments_from_labels(set, name, &labels, NULL, &clip, error) &&
                 split_add(split, clip, error);
    box_list_free(&labels);
    return added || loom_fail_in(error, "%.400s", recording->labels);
}

bool add_labelled_recordings(DataSet *set, SplitName name, LabelledRecording *recordings,
                             size_t count, Split *split, LoomError *error)
{
    for (size_t i = 0; i < count; i++)
        if (!data_set_survey(set, recordings[i].path, &recordings[i].survey, error))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!add_recording(set, name, &recordings[i], split, error))
            return false;
    return true;
}
