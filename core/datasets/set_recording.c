#include "datasets/set_recording.h"

#include <string.h>

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"

enum {
    BATCH = 1 << 14
};

static const char *recalled(LoomNode *node, const char *option)
{
    const char *text = loom_round(node).steps ? NULL : loom_trained(node, option);
    if (text && *text && strcmp(text, "auto") != 0 && !loom_given(node, option))
        loom_note(node, "tables that do not say are read with %s=%.40s, as in training", option,
                  text);
    return text;
}

RecordingOptions reading_as_trained(RecordingOptions reading, LoomNode *node)
{
    reading.trained_columns = recalled(node, "columns");
    reading.trained_time_unit = recalled(node, "time_unit");
    return reading;
}

Recording *set_recording_open(const char *path, const RecordingOptions *reading, LoomError *error)
{
    RecordingOptions unsized = *reading;
    unsized.sensor = (LoomSensor){0};
    unsized.frames = false;
    unsized.size_optional = unsized.many_spans = true;
    return recording_open(path, &unsized, error);
}

LoomSensor sensor_holding(LoomSensor a, LoomSensor b)
{
    return (LoomSensor){MAX(a.width, b.width), MAX(a.height, b.height)};
}

bool set_recording_check_size(const char *path, LoomSensor extent, LoomSensor sensor,
                              LoomError *error)
{
    return (extent.width <= sensor.width && extent.height <= sensor.height) ||
           loom_fail(error,
                     "%.500s spans %dx%d pixels, more than the data set's %dx%d; "
                     "give sensor=WxH, the size of the largest",
                     path, extent.width, extent.height, sensor.width, sensor.height);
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
    return read_selection(file, path, room, error) &&
           set_recording_check_size(path, recording_facts(file)->sensor, reading->sensor, error);
}

void set_recording_remark(const Recording *file, const char *path, const RecordingOptions *reading,
                          Remarks *remarks)
{
    const RecordingFacts *facts = recording_facts(file);
    if (facts->truncated || facts->dropped)
        remark(remarks, REMARK_DAMAGED, path);
    if (facts->clock_reset)
        remark(remarks, REMARK_CLOCK_RESET, path);
    if (facts->unit_note)
        remark(remarks, REMARK_UNIT, path);
    if (facts->stream_count > 1 && !(reading->stream && *reading->stream))
        remark(remarks, REMARK_CAMERAS, path);
}
