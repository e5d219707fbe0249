#include "datasets/window_reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/message.h"
#include "data/windower.h"

enum {
    OPEN_FILES = 32,
    FILES_MEASURED = 16,
    LEAST_READ = 4096,
};

typedef struct {
    Recording *files[OPEN_FILES];
    uint64_t recordings[OPEN_FILES];
    LoomMessage events; /* header.count is its room */
} WindowReader;

bool find_sensor(LoomSensor *sensor, const char *const *paths, size_t count, LoomError *error)
{
    bool measuring = !sensor->width;
    for (size_t i = 0; measuring && i < MIN(count, FILES_MEASURED); i++) {
        Recording *file = recording_open(paths[i], NULL, error);
        if (!file)
            return false;
        const RecordingFacts *facts = recording_facts(file);
        sensor->width = MAX(sensor->width, facts->sensor.width);
        sensor->height = MAX(sensor->height, facts->sensor.height);
        measuring = facts->sensor_measured;
        recording_close(file);
    }
    return true;
}

static Recording *open_file(WindowReader *reader, const Clip *clip, LoomError *error)
{
    size_t slot = clip->recording % OPEN_FILES;
    if (!reader->files[slot] || reader->recordings[slot] != clip->recording) {
        recording_close(reader->files[slot]);
        reader->files[slot] =
            recording_open(clip->path, &(RecordingOptions){.size_optional = true}, error);
        reader->recordings[slot] = clip->recording;
    }
    return reader->files[slot];
}

static bool make_room(LoomMessage *room, size_t filled, LoomError *error)
{
    LoomEvents old = loom_events(room);
    if (filled + LEAST_READ <= old.count)
        return true;
    if (filled > WINDOWER_MAX_EVENTS)
        return loom_fail(error, "a window is past the limit of %d events", WINDOWER_MAX_EVENTS);
    LoomMessage larger = {.header.count = (int64_t)(2 * (filled + LEAST_READ))};
    larger.bytes = message_bytes(&(LoomStream){.kind = LOOM_EVENTS}, larger.header.count);
    larger.data = memory_new(larger.bytes, error);
    if (!larger.data)
        return false;
    if (filled)
        events_copy(loom_events(&larger), 0, &old, 0, filled);
    free(room->data);
    *room = larger;
    return true;
}

bool read_selection(LoomMessage *room, Recording *file, LoomEvents *events, LoomError *error)
{
    for (size_t filled = 0;;) {
        if (!make_room(room, filled, error))
            return false;
        LoomEvents all = loom_events(room);
        RecordingBatch batch = {
            .events = {0, all.t + filled, all.x + filled, all.y + filled, all.p + filled}};
        if (!recording_read(file, &batch, all.count - filled, error))
            return false;
        if (!batch.events.count) {
            *events = all;
            events->count = filled;
            return true;
        }
        filled += batch.events.count;
    }
}

void span_of(const LoomEvents *events, int64_t *t_start, int64_t *t_end)
{
    int64_t first = events->count ? events->t[0] : 0, last = first;
    for (size_t i = 0; i < events->count; i++) {
        first = MIN(first, events->t[i]);
        last = MAX(last, events->t[i]);
    }
    *t_start = first;
    *t_end = last + 1;
}

LoomSensor extent_of(const Recording *file, const LoomEvents *events)
{
    LoomSensor extent = recording_facts(file)->sensor;
    if (extent.width)
        return extent;
    for (size_t i = 0; i < events->count; i++) {
        extent.width = MAX(extent.width, events->x[i] + 1);
        extent.height = MAX(extent.height, events->y[i] + 1);
    }
    return extent;
}

bool check_extent(const char *path, const Recording *file, const LoomEvents *events,
                  LoomSensor sensor, LoomError *error)
{
    LoomSensor extent = extent_of(file, events);
    return (extent.width <= sensor.width && extent.height <= sensor.height) ||
           loom_fail(error,
                     "%.500s spans %dx%d pixels, more than the data set's %dx%d; "
                     "give sensor=WxH, the size of the largest",
                     path, extent.width, extent.height, sensor.width, sensor.height);
}

bool read_window(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error)
{
    if (!set->reader && !(set->reader = arena_alloc(&set->arena, sizeof(WindowReader), error)))
        return false;
    WindowReader *reader = set->reader;
    Recording *file = open_file(reader, clip, error);
    return file && recording_select(file, window->t_start, window->t_end, error) &&
           read_selection(&reader->events, file, &window->events, error) &&
           check_extent(clip->path, file, &window->events, set->settings.sensor, error);
}

void close_window_reader(DataSet *set)
{
    WindowReader *reader = set->reader;
    for (int i = 0; i < OPEN_FILES; i++)
        recording_close(reader->files[i]);
    free(reader->events.data);
}
