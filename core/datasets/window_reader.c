#include "datasets/window_reader.h"

#include <stdlib.h>

#include "datasets/set_recording.h"

enum {
    OPEN_FILES = 32
};

typedef struct {
    Recording *files[OPEN_FILES];
    uint64_t recordings[OPEN_FILES];
    LoomMessage room;
} WindowReader;

static Recording *open_file(DataSet *set, const Clip *clip, LoomError *error)
{
    WindowReader *reader = set->reader;
    size_t slot = clip->recording % OPEN_FILES;
    if (!reader->files[slot] || reader->recordings[slot] != clip->recording) {
        recording_close(reader->files[slot]);
        reader->files[slot] = set_recording_open(clip->path, &set->settings.reading, error);
        reader->recordings[slot] = clip->recording;
    }
    return reader->files[slot];
}

bool read_window(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error)
{
    if (!set->reader && !(set->reader = arena_alloc(&set->arena, sizeof(WindowReader), error)))
        return false;
    WindowReader *reader = set->reader;
    const RecordingOptions *reading = &set->settings.reading;
    Recording *file = open_file(set, clip, error);
    if (!file || !recording_select(file, window->t_start, window->t_end, error) ||
        !set_recording_read(file, clip->path, reading, &reader->room, error))
        return false;
    window->events = loom_events(&reader->room);
    set_recording_remark(file, clip->path, reading, &set->remarks);
    if (!window->events.count && window->labels.count && is_labelled(window->labels))
        remark(&set->remarks, REMARK_SILENT_LABEL, clip->path);
    return true;
}

void close_window_reader(DataSet *set)
{
    WindowReader *reader = set->reader;
    for (int i = 0; i < OPEN_FILES; i++)
        recording_close(reader->files[i]);
    free(reader->room.data);
}
