#include "datasets/video_photos.h"

#include <evloom/classes.h>

#include <stdlib.h>

#include "base/numbers.h"
#include "data/boxes.h"
#include "datasets/footage.h"
#include "formats/box_file.h"

enum {
    TOLERANCE_US = 2000 /* between a label's time and its frame's */
};

typedef struct {
    const char *path;
    char names[LOOM_CLASS_NAMES_BYTES];
    BoxList labels;
    LoomSensor size;
    Picture frame, before;
    ClassFinder *find_class;
    void *context;
    Arena *arena;
    LoomError *error;
} Reader;

static bool read_objects(Reader *self, const BoxMoment *moment, Photo *photo)
{
    PhotoObject *objects = arena_alloc(self->arena, moment->count * sizeof *objects, self->error);
    photo->objects = objects;
    for (size_t i = 0; objects && i < moment->count; i++) {
        LoomBox box = self->labels.boxes[moment->first + i];
        char name[LOOM_CLASS_NAMES_BYTES];
        if (!self->find_class(self->context, loom_class_spelt(self->names, box.class_id, name),
                              &box.class_id, self->error))
            return false;
        if (loom_box_clip(&box, (float)self->size.width, (float)self->size.height))
            objects[photo->object_count++] = (PhotoObject){.box = box};
    }
    return objects;
}

static bool keep_frame(Reader *self, const BoxMoment *moment, CocoPhotos *found)
{
    Photo *earlier = arena_alloc(self->arena, sizeof *earlier, self->error);
    if (!earlier)
        return false;
    Photo *photo = &found->photos[found->count++];
    *photo = *earlier = (Photo){.path = self->path, .size = self->size};
    photo->earlier = earlier;
    return photo_set_pixels(earlier, &self->before, self->error) &&
           photo_set_pixels(photo, &self->frame, self->error) && read_objects(self, moment, photo);
}

static bool read_frames(Reader *self, Footage *footage, CocoPhotos *found)
{
    int divisor = DIVIDE_UP(MAX(self->size.width, self->size.height), VIDEO_PHOTO_SIDE);
    LoomSensor held = {DIVIDE_UP(self->size.width, divisor), DIVIDE_UP(self->size.height, divisor)};
    if (!picture_create(&self->frame, held.width, held.height, self->error) ||
        !picture_create(&self->before, held.width, held.height, self->error))
        return false;
    const BoxList *labels = &self->labels;
    for (size_t next = 0, frames = 0; next < labels->moment_count; frames++) {
        const BoxMoment *moment = &labels->moments[next];
        const Raster *raster;
        int64_t t;
        if (!footage_next(footage, held, &raster, &t, self->error))
            return false;
        if (!raster || t > moment->t + TOLERANCE_US)
            return loom_fail(self->error,
                             "%.800s has no frame at %lld us, where it is labelled; a label's t is "
                             "its frame's time in microseconds",
                             self->path, (long long)moment->t);
        Picture spare = self->before;
        self->before = self->frame;
        self->frame = spare;
        raster_colours(raster, self->frame.pixels);
        if (t < moment->t - TOLERANCE_US)
            continue;
        if (frames && !keep_frame(self, moment, found))
            return false;
        next += DIVIDE_UP(labels->moment_count, VIDEO_MOST_PHOTOS);
    }
    return true;
}

bool video_photos_read(const char *path, const char *labels, ClassFinder *find_class, void *context,
                       Arena *arena, CocoPhotos *found, LoomError *error)
{
    Reader self = {path, .find_class = find_class, .context = context, .arena = arena,
                   .error = error};
    *found = (CocoPhotos){.photos = arena_alloc(arena, VIDEO_MOST_PHOTOS * sizeof(Photo), error)};
    FootageFacts facts = {0};
    Footage *footage = NULL;
    bool read =
        found->photos &&
        box_file_read(labels, (ClassNames){self.names, .open = true}, &self.labels, error) &&
        (!self.labels.numbered ||
         loom_fail(error, "%.800s must give each class by its name", labels)) &&
        (footage = footage_open(path, 0, &facts, error));
    self.size = facts.size;
    read = read && read_frames(&self, footage, found);
    picture_free(&self.frame);
    picture_free(&self.before);
    footage_close(footage);
    box_list_free(&self.labels);
    return read;
}
