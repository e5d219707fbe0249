#include "datasets/survey.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "datasets/provenance.h"

enum {
    BATCH = 2048,
    /* Weights store fingerprints, so these two stay. Fewer events could be alike by chance. */
    FINGERPRINT_EVENTS = 1024,
    FEWEST_TO_RECOGNISE = 4,
};

int64_t file_bytes(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    DIR *bag = S_ISDIR(status.st_mode) ? opendir(path) : NULL;
    if (!bag)
        return status.st_size;
    int64_t bytes = 0;
    for (const struct dirent *entry; (entry = readdir(bag));)
        if (fstatat(dirfd(bag), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes += status.st_size;
    closedir(bag);
    return bytes;
}

static void add_batch(Survey *survey, const RecordingBatch *batch)
{
    const LoomEvents *events = &batch->events;
    if (!survey->events)
        survey->first = survey->last = events->t[0];
    for (size_t i = 0; i < events->count && survey->events + i < FINGERPRINT_EVENTS; i++) {
        uint64_t address = (uint64_t)events->x[i] << 15 | events->y[i] << 1 | events->p[i];
        survey->content =
            loom_random(survey->content, (uint64_t)(events->t[i] - survey->first) << 29 | address);
    }
    survey->last = MAX(survey->last, batch->t_max);
    survey->events += events->count;
}

static bool read_events(Recording *file, bool whole, Survey *survey, LoomError *error)
{
    int64_t t[BATCH];
    uint16_t x[BATCH], y[BATCH];
    uint8_t p[BATCH];
    while (whole || survey->events < FINGERPRINT_EVENTS) {
        RecordingBatch batch = {.events = {.t = t, .x = x, .y = y, .p = p}};
        if (!recording_read(file, &batch, BATCH, error))
            return false;
        if (!batch.events.count)
            break;
        add_batch(survey, &batch);
    }
    return true;
}

/* A RAW file is shifted by its first TIME_HIGH word. */
static int64_t metavision_shift(const RecordingFacts *facts, int64_t first)
{
    if (strncmp(facts->format, "evt", strlen("evt")) != 0)
        return facts->time_shift;
    return first - first % (strcmp(facts->format, "evt3") == 0 ? 4096 : 64);
}

bool survey_recording(const char *path, const RecordingOptions *reading, SurveyDepth depth,
                      Remarks *remarks, Survey *survey, LoomError *error)
{
    *survey = (Survey){.bytes = file_bytes(path)};
    if (!survey->bytes && is_file(path))
        return true;
    Recording *file = set_recording_open(path, reading, error);
    if (!file)
        return false;
    const RecordingFacts *facts = recording_facts(file);
    survey->sensor_stated = !facts->sensor_measured;
    bool whole = depth == SURVEY_WHOLE || (depth == SURVEY_MEASURE && !survey->sensor_stated);
    bool read = read_events(file, whole, survey, error);
    if (survey->events < FEWEST_TO_RECOGNISE)
        survey->content = NO_CONTENT;
    survey->sensor = facts->sensor;
    survey->shift = metavision_shift(facts, survey->first);
    if (remarks)
        set_recording_remark(file, path, reading, remarks);
    recording_close(file);
    return read;
}
