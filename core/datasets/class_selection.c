#include "datasets/class_selection.h"

#include <inttypes.h>

#include "datasets/survey.h"

static bool is_clip(const ClassSample *sample)
{
    return sample->from != sample->to;
}

static bool is_used(const ClassSet *set, const ClassSample *sample)
{
    const ClassSettings *settings = &set->settings;
    if (settings->trains)
        return sample->split != SPLIT_TEST;
    return settings->scored == SPLITS || sample->split == settings->scored || set->unsplit;
}

static bool take_survey(ClassSet *set, ClassSample *sample, const Survey *survey, LoomError *error)
{
    sample->excerpt = (Excerpt){.content = survey->content};
    set->contents = loom_random(loom_random(set->contents, survey->content),
                                sample->key + (uint64_t)survey->bytes + sample->split);
    if (!is_clip(sample))
        return true;
    sample->excerpt.from = sample->from - survey->first;
    sample->excerpt.to = sample->to - survey->first;
    return (survey->events && sample->from <= survey->last && sample->to > survey->first) ||
           loom_fail(error,
                     "%.500s has events from %" PRId64 " to %" PRId64 " us, and a gesture at "
                     "%" PRId64 "; labels must be in microseconds on the recording's clock",
                     sample->path, survey->first, survey->last, sample->from);
}

static void measure(ClassSet *set, const Survey *survey)
{
    LoomSensor *sensor = &set->settings.reading.sensor, own = survey->sensor;
    if (!survey->bytes)
        return;
    bool same = own.width == sensor->width && own.height == sensor->height;
    set->sensor_stated = survey->sensor_stated && (!sensor->width || (set->sensor_stated && same));
    if (!survey->sensor_stated)
        own = sensor_holding(own, set->settings.usual_sensor);
    *sensor = sensor_holding(*sensor, own);
}

/* Where files state no size, any one of them may be the only one that reaches an edge. */
static bool survey_samples(ClassSet *set, LoomError *error)
{
    RecordingOptions *reading = &set->settings.reading;
    bool measures = !reading->sensor.width;
    bool compares = set->settings.provenance && !provenance_is_empty(set->settings.provenance);
    Survey survey = {0};
    const char *surveyed = NULL;
    for (size_t i = 0; i < set->samples.count; i++) {
        ClassSample *sample = &set->samples.items[i];
        bool used = is_used(set, sample), whole = used && (set->settings.trains || is_clip(sample));
        if (!measures && !whole && !(used && compares))
            continue;
        SurveyDepth depth = whole ? SURVEY_WHOLE : measures ? SURVEY_MEASURE : SURVEY_HEAD;
        if (sample->path != surveyed &&
            !survey_recording(surveyed = sample->path, reading, depth, whole ? &set->remarks : NULL,
                              &survey, error))
            return false;
        if (measures)
            measure(set, &survey);
        if (!set_recording_check_size(sample->path, survey.sensor, reading->sensor, error) ||
            (used && !take_survey(set, sample, &survey, error)))
            return false;
    }
    return !measures || reading->sensor.width * reading->sensor.height > 1 ||
           loom_fail(error, "%.800s has no events, so give sensor=WxH", set->settings.path);
}

static Use use_of(const ClassSet *set, const ClassSample *sample)
{
    return provenance_use(set->settings.provenance, sample->excerpt);
}

/* Drawn splits go by the files' names, which may have changed. The weights know what they were. */
static void restore_splits(ClassSet *set)
{
    static const SplitName splits[USES] = {
        [USE_NONE] = SPLIT_TEST, [USE_VALIDATION] = SPLIT_VAL, [USE_TRAINING] = SPLIT_TRAIN};
    ClassSample *first = set->samples.items, *end = first + set->samples.count;
    bool known = false;
    for (const ClassSample *sample = first; sample < end; sample++)
        known |= use_of(set, sample) != USE_NONE;
    for (ClassSample *sample = first; known && sample < end; sample++)
        if (sample->excerpt.content != NO_CONTENT)
            sample->split = splits[use_of(set, sample)];
}

static bool screen(ClassSet *set, SplitName split, LoomError *error)
{
    ClassSample *samples = set->samples.items;
    UseCounts counts = {0};
    for (size_t i = 0; i < set->samples.count; i++)
        if (samples[i].split == split)
            use_count(&counts, use_of(set, &samples[i]), samples[i].path);
    Use limit;
    if (!use_limit(&counts, split, &set->remarks, &limit, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < set->samples.count; i++)
        if (samples[i].split != split || use_of(set, &samples[i]) <= limit)
            samples[kept++] = samples[i];
    set->samples.count = kept;
    return true;
}

static bool note_use(ClassSet *set, SplitName split, Use use, LoomError *error)
{
    for (size_t i = 0; i < set->samples.count; i++)
        if (set->samples.items[i].split == split &&
            !provenance_add(set->settings.provenance, use, set->samples.items[i].excerpt, error))
            return false;
    return true;
}

bool select_samples(ClassSet *set, LoomError *error)
{
    if (!survey_samples(set, error))
        return false;
    if (!set->settings.provenance)
        return true;
    if (set->settings.trains)
        return note_use(set, SPLIT_TRAIN, USE_TRAINING, error) && screen(set, SPLIT_VAL, error) &&
               note_use(set, SPLIT_VAL, USE_VALIDATION, error);
    if (set->unsplit)
        restore_splits(set);
    return set->settings.scored == SPLITS || screen(set, set->settings.scored, error);
}
