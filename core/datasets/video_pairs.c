/* A video's frames, with the events that a simulated sensor makes of them. */
#include <math.h>

#include "base/fingerprint.h"
#include "base/numbers.h"
#include "data/event_room.h"
#include "datasets/footage.h"
#include "datasets/pair_set.h"

enum {
    IDENTIFYING_FRAMES = 16, /* of a folder of images */
    LONGEST_SIDE = 512, /* by default; event cameras are small, and so are the teachers' inputs */
};

typedef struct {
    Footage *footage;
    EventSensor *sensor;
    Colour *colours; /* room for a deep frame in 8 bits, and for its luma */
    float *luma;
    int unidentified; /* frames that are still to join the fingerprint */
} Video;

static LoomSensor fitting(LoomSensor size)
{
    double scale = fmin(1, (double)LONGEST_SIDE / MAX(size.width, size.height));
    return (LoomSensor){(int32_t)fmax(round(size.width * scale), 1),
                        (int32_t)fmax(round(size.height * scale), 1)};
}

static bool open_video(PairSet *set, LoomError *error)
{
    Video *self = set->state;
    const PairSettings *settings = &set->settings;
    FootageFacts facts;
    if (!(self->footage = footage_open(settings->path, 0, &facts, error)))
        return false;
    if (is_file(settings->path) && !fingerprint_file(settings->path, &set->content, error))
        return false;
    self->unidentified = set->content == NO_CONTENT ? IDENTIFYING_FRAMES : 0;
    set->sensor = facts.size;
    set->grid = settings->size.width ? settings->size : fitting(facts.size);
    set->channels = sizeof(Colour);
    set->interval_us = llround(facts.interval_us);
    self->sensor =
        event_sensor_new(settings->model, set->grid, set->channels, settings->key, error);
    size_t pixels = (size_t)set->grid.width * (size_t)set->grid.height;
    return self->sensor &&
           (self->colours = arena_alloc(&set->arena, pixels * sizeof(Colour), error)) &&
           (self->luma = arena_alloc(&set->arena, pixels * sizeof(float), error));
}

static bool load(PairSet *set, LoomError *error)
{
    Video *self = set->state;
    const Raster *frame;
    int64_t t;
    size_t count;
    if (!footage_next(self->footage, set->grid, &frame, &t, error))
        return false;
    const uint8_t *pixels = frame ? frame->pixels : NULL;
    bool deep = frame && frame->deep;
    if (deep) {
        raster_luma(frame, self->luma);
        raster_colours(frame, self->colours);
        pixels = (const uint8_t *)self->colours;
    }
    if (frame && self->unidentified) {
        self->unidentified--;
        set->content = fingerprint_bytes(
            set->content, pixels, (size_t)set->grid.width * set->grid.height * sizeof(Colour));
    }
    if (!frame && footage_damage(self->footage))
        remark(&set->remarks, REMARK_DAMAGED_VIDEO, set->settings.path);
    if (!frame && footage_lacks_range(self->footage))
        remark(&set->remarks, REMARK_DARK_VIDEO, set->settings.path);
    if (!(deep ? event_sensor_see_luma(self->sensor, self->luma, t, &count, error)
               : event_sensor_see(self->sensor, pixels, t, &count, error)) ||
        !room_resize(&set->events, 0, count, error))
        return false;
    LoomEvents events = loom_events(&set->events);
    event_sensor_take(self->sensor, events);
    set->loaded = !frame;
    return store_add_events(&set->store, &events, error) &&
           (!frame || pair_set_add_frame(set, t, pixels, set->grid, sizeof(Colour), error));
}

static void close_video(PairSet *set)
{
    Video *self = set->state;
    footage_close(self->footage);
    event_sensor_free(self->sensor);
}

const PairInput video_pairs = {open_video, load, close_video, sizeof(Video)};
