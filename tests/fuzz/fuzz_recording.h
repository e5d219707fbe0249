/* Any bytes are a refusal, or events inside the sensor that do not depend on how they are read. */
#ifndef FUZZ_RECORDING_H
#define FUZZ_RECORDING_H

#include <string.h>

#include "formats/recording.h"
#include "fuzz_input.h"

enum {
    MOST_ROOM = 1000
};

/* Gives a hash of the events that are left, or 0 if they cannot all be read. */
static inline uint64_t hash_events(Recording *recording, size_t room)
{
    int64_t t[MOST_ROOM];
    uint16_t x[MOST_ROOM], y[MOST_ROOM];
    uint8_t p[MOST_ROOM];
    /* The columns end where the arrays do, so that a store past `room` is seen. */
    size_t first = MOST_ROOM - room;
    RecordingBatch batch = {.events = {0, t + first, x + first, y + first, p + first}};
    const RecordingFacts *facts = recording_facts(recording);
    LoomError error;
    uint64_t hash = 1;
    while (recording_read(recording, &batch, room, &error)) {
        if (recording_batch_is_empty(&batch))
            return hash;
        for (size_t i = first; i < first + batch.events.count; i++) {
            if (x[i] >= facts->sensor.width || y[i] >= facts->sensor.height || p[i] > 1 ||
                t[i] < batch.t_min || t[i] > batch.t_max || llabs(t[i]) >= EVENT_MAX_TIME)
                abort();
            hash = loom_random(hash + (uint64_t)t[i], (uint64_t)x[i] << 17 | y[i] << 1 | p[i]);
        }
    }
    return 0;
}

static inline void fuzz_path(const char *path, RecordingOptions options)
{
    LoomError error;
    Recording *recording = recording_open(path, &options, &error);
    int64_t first = 0;
    if (recording && recording_first_time(recording, &first, &error)) {
        uint64_t whole = hash_events(recording, MOST_ROOM);
        if (whole && recording_select(recording, first + 100, first + 100000, &error))
            hash_events(recording, MOST_ROOM);
        if (whole && recording_select(recording, INT64_MIN, INT64_MAX, &error) &&
            hash_events(recording, 7) != whole)
            abort();
    }
    recording_close(recording);
}

static inline void fuzz_recording(const uint8_t *data, size_t bytes, RecordingOptions options)
{
    InputFile file = input_file(data, bytes);
    fuzz_path(file.path, options);
    close(file.descriptor);
}

#endif
