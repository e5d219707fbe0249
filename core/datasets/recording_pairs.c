/* A recording's events, with its own frames or a folder of them. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "data/event_room.h"
#include "data/windower.h"
#include "datasets/pair_set.h"
#include "datasets/survey.h"
#include "datasets/timed_images.h"
#include "picture/image.h"

enum {
    BATCH = 1 << 15,
    GAPS = 9, /* between the first frames; their median is the interval */
};

typedef struct {
    Recording *file;
    Windower *windower; /* it makes time run forward */
    int64_t latest;
    TimedImages images;
    size_t images_read;
} Recorded;

static bool store_window(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    (void)node;
    PairSet *set = state;
    Recorded *self = set->state;
    LoomEvents events = loom_events(window);
    if (!window->data || !events.count)
        return true;
    if (events.t[0] < self->latest)
        return loom_fail(error,
                         "the clock of %.500s goes back from %" PRId64 " to %" PRId64
                         " us, so its frames cannot be paired; convert one part of it first",
                         set->settings.path, self->latest, events.t[0]);
    self->latest = events.t[events.count - 1];
    return store_add_events(&set->store, &events, error);
}

static bool read_batch(PairSet *set, RecordingBatch *batch, LoomError *error)
{
    if (!room_resize(&set->events, 0, BATCH, error))
        return false;
    *batch = (RecordingBatch){.events = loom_events(&set->events)};
    return recording_read(((Recorded *)set->state)->file, batch, BATCH, error);
}

static int by_value(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static bool find_interval(PairSet *set, LoomError *error)
{
    const Recorded *self = set->state;
    int64_t times[GAPS + 1];
    size_t count = 0;
    for (; count < MIN(self->images.count, GAPS + 1); count++)
        times[count] = self->images.items[count].t;
    for (bool more = set->settings.reading.frames; more && count <= GAPS;) {
        RecordingBatch batch;
        if (!read_batch(set, &batch, error))
            return false;
        if (batch.frame.pixels)
            times[count++] = batch.frame.t;
        more = batch.frame.pixels || batch.events.count;
    }
    for (size_t i = 1; i < count; i++)
        times[i - 1] = llabs(times[i] - times[i - 1]);
    if (count > 1) {
        qsort(times, count - 1, sizeof *times, by_value);
        set->interval_us = times[(count - 1) / 2];
    }
    return recording_select(self->file, INT64_MIN, INT64_MAX, error);
}

static bool check_size(const PairSet *set, const char *path, LoomSensor size, LoomError *error)
{
    return (size.width == set->grid.width && size.height == set->grid.height) ||
           loom_fail(error,
                     "%.500s: a frame of %dx%d and events of %dx%d do not share one grid; "
                     "sensor=WxH gives the events' size",
                     path, size.width, size.height, set->grid.width, set->grid.height);
}

static bool identify(PairSet *set, LoomError *error)
{
    Survey survey;
    if (recording_is_pipe(((Recorded *)set->state)->file))
        return true;
    if (!survey_recording(set->settings.path, &set->settings.reading, SURVEY_HEAD, NULL, &survey,
                          error))
        return false;
    set->content = survey.content;
    set->origin = survey.first;
    set->shift = survey.shift;
    return true;
}

static bool open_recording(PairSet *set, LoomError *error)
{
    Recorded *self = set->state;
    PairSettings *settings = &set->settings;
    settings->reading.frames = !*settings->frames && !*settings->labels;
    if ((*settings->frames &&
         !timed_images_list(settings->frames, false, &set->arena, &self->images, error)) ||
        !(self->file = recording_open(settings->path, &settings->reading, error)) ||
        !identify(set, error))
        return false;
    const RecordingFacts *facts = recording_facts(self->file);
    set->sensor = set->grid = facts->sensor;
    set->channels = settings->reading.frames ? facts->frame_channels : (int)sizeof(Colour);
    if (!set->channels)
        return loom_fail(error, "%.800s has no frames; frames=FOLDER gives timed images instead",
                         settings->path);
    if (settings->reading.frames && !check_size(set, settings->path, facts->frame_size, error))
        return false;
    self->latest = INT64_MIN;
    LoomStream stream = {LOOM_EVENTS, set->sensor, .width = set->grid.width,
                         .height = set->grid.height};
    self->windower = windower_new((LoomWindowRule){.window_us = 1, .events = BATCH}, &stream,
                                  store_window, set, NULL, error);
    return self->windower && (settings->window_us || settings->events || find_interval(set, error));
}

static bool load_image(PairSet *set, const TimedImage *image, LoomError *error)
{
    Picture picture;
    if (!image_read(image->path, &picture, error))
        return false;
    LoomSensor size = {picture.width, picture.height};
    bool added = check_size(set, image->path, size, error) &&
                 pair_set_add_frame(set, image->t, (const uint8_t *)picture.pixels, size,
                                    sizeof(Colour), error);
    picture_free(&picture);
    return added;
}

static bool load(PairSet *set, LoomError *error)
{
    Recorded *self = set->state;
    if (self->images_read < self->images.count)
        return load_image(set, &self->images.items[self->images_read++], error);
    RecordingBatch batch;
    if (!read_batch(set, &batch, error))
        return false;
    set->loaded = !batch.events.count && !batch.frame.pixels;
    if (set->loaded) {
        set_recording_remark(self->file, set->settings.path, &set->settings.reading, &set->remarks);
        return windower_finish(self->windower, error);
    }
    const RecordingFacts *facts = recording_facts(self->file);
    set->events.header.count = (int64_t)batch.events.count;
    return windower_push(self->windower, &set->events, error) &&
           (!batch.frame.pixels || pair_set_add_frame(set, batch.frame.t, batch.frame.pixels,
                                                      set->grid, facts->frame_channels, error));
}

static void close_recording(PairSet *set)
{
    Recorded *self = set->state;
    recording_close(self->file);
    windower_free(self->windower);
    free(self->images.items);
}

const PairInput recording_pairs = {open_recording, load, close_recording, sizeof(Recorded)};
