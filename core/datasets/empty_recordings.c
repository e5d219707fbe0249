#include "datasets/empty_recordings.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/message.h"
#include "data/sensor_scale.h"
#include "scene/rng.h"

static bool read_start(Recording *file, LoomMessage *room, LoomError *error)
{
    if (!room_resize(room, 0, EMPTY_MOST_EVENTS, error))
        return false;
    RecordingBatch batch;
    size_t filled = 0;
    do {
        batch = (RecordingBatch){.events = events_part(loom_events(room), filled, 0)};
        if (!recording_read(file, &batch, EMPTY_MOST_EVENTS - filled, error))
            return false;
        filled += batch.events.count;
    } while (batch.events.count && filled < EMPTY_MOST_EVENTS);
    room->header.count = (int64_t)filled;
    int64_t *t = loom_events(room).t;
    for (size_t i = 1; i < filled; i++)
        t[i] = MAX(t[i], t[i - 1]);
    return true;
}

bool empty_recordings_add(EmptyRecordings *self, const char *path, RecordingOptions reading,
                          LoomError *error)
{
    if (!LIST_ADD(&self->recordings, (EmptyRecording){0}, error))
        return false;
    EmptyRecording *added = &self->recordings.items[self->recordings.count - 1];
    reading.sensor = (LoomSensor){0};
    Recording *file = recording_open(path, &reading, error);
    bool read = file && read_start(file, &added->room, error);
    if (read)
        added->sensor = recording_facts(file)->sensor;
    recording_close(file);
    return read && (added->room.header.count || loom_fail(error, "%.800s has no events", path));
}

/* Where a side of `wanted` pixels begins within one of `own`, or about it if that is shorter. */
static int draw_offset(Rng *rng, int own, int wanted)
{
    return MIN(own - wanted, 0) + (int)one_of(rng, (size_t)abs(own - wanted) + 1);
}

bool empty_recordings_lay_under(EmptyRecordings *self, Underlay underlay, LoomEvents *events,
                                LoomError *error)
{
    Rng rng = {.key = underlay.key};
    const EmptyRecording *recording = &self->recordings.items[one_of(&rng, self->recordings.count)];
    LoomEvents real = loom_events(&recording->room);
    size_t first = one_of(&rng, real.count), end = first;
    while (end < real.count && real.t[end] - real.t[first] < underlay.t_end - underlay.t_start)
        end++;
    if (!room_resize(&self->room, 0, events->count + end - first, error))
        return false;
    int divisor = sensor_scale(recording->sensor, 1).divisor;
    int left = draw_offset(&rng, recording->sensor.width / divisor, underlay.sensor.width);
    int top = draw_offset(&rng, recording->sensor.height / divisor, underlay.sensor.height);
    LoomEvents merged = loom_events(&self->room);
    size_t count = 0, taken = 0;
    for (size_t i = first; i < end; i++) {
        int x = real.x[i] / divisor - left, y = real.y[i] / divisor - top;
        if (x < 0 || x >= underlay.sensor.width || y < 0 || y >= underlay.sensor.height)
            continue;
        int64_t t = underlay.t_start + (real.t[i] - real.t[first]);
        while (taken < events->count && events->t[taken] <= t)
            events_copy(merged, count++, events, taken++, 1);
        merged.t[count] = t;
        merged.x[count] = (uint16_t)x;
        merged.y[count] = (uint16_t)y;
        merged.p[count++] = real.p[i];
    }
    events_copy(merged, count, events, taken, events->count - taken);
    *events = events_part(merged, 0, count + events->count - taken);
    return true;
}

void empty_recordings_free(EmptyRecordings *self)
{
    for (size_t i = 0; i < self->recordings.count; i++)
        free(self->recordings.items[i].room.data);
    free(self->recordings.items);
    free(self->room.data);
}
