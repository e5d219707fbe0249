#include "datasets/set_recording.h"

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"

enum {
    BATCH = 1 << 14
};

static Recording *open_unsized(const char *path, RecordingOptions reading, bool size_optional,
                               LoomError *error)
{
    reading.sensor = (LoomSensor){0};
    reading.size_optional = size_optional;
    reading.many_spans = true;
    return recording_open(path, &reading, error);
}

bool set_recording_measure(const char *path, RecordingOptions *reading, bool *stated,
                           LoomError *error)
{
    Recording *file = open_unsized(path, *reading, false, error);
    if (!file)
        return false;
    const RecordingFacts *facts = recording_facts(file);
    reading->sensor.width = MAX(reading->sensor.width, facts->sensor.width);
    reading->sensor.height = MAX(reading->sensor.height, facts->sensor.height);
    *stated = !facts->sensor_measured;
    recording_close(file);
    return true;
}

Recording *set_recording_open(const char *path, const RecordingOptions *reading, LoomError *error)
{
    return open_unsized(path, *reading, true, error);
}

static bool read_selection(Recording *file, const char *path, LoomMessage *room, LoomError *error)
{
    for (size_t filled = 0;;) {
        if (!check_window_size(filled, error) || !room_resize(room, filled, filled + BATCH, error))
            return loom_fail_in(error, "%.500s", path);
        RecordingBatch batch = {.events = events_part(loom_events(room), filled, 0)};
        if (!recording_read(file, &batch, BATCH, error))
            return false;
        filled += batch.events.count;
        room->header.count = (int64_t)filled;
        if (!batch.events.count)
            return true;
    }
}

bool set_recording_read(Recording *file, const char *path, const RecordingOptions *reading,
                        LoomMessage *room, LoomError *error)
{
    if (!read_selection(file, path, room, error))
        return false;
    LoomSensor extent = recording_facts(file)->sensor, sensor = reading->sensor;
    return (extent.width <= sensor.width && extent.height <= sensor.height) ||
           loom_fail(error,
                     "%.500s spans %dx%d pixels, more than the data set's %dx%d; "
                     "give sensor=WxH, the size of the largest",
                     path, extent.width, extent.height, sensor.width, sensor.height);
}

void set_recording_remark(const Recording *file, const char *path, const RecordingOptions *reading,
                          Remarks *remarks)
{
    const RecordingFacts *facts = recording_facts(file);
    if (facts->truncated || facts->dropped)
        remark(remarks, REMARK_DAMAGED, path);
    if (facts->unit_note)
        remark(remarks, REMARK_UNIT, path);
    if (facts->stream_count > 1 && !(reading->stream && *reading->stream))
        remark(remarks, REMARK_CAMERAS, path);
}
