#include "datasets/footage.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "datasets/folder.h"
#include "datasets/timed_images.h"
#include "picture/image.h"
#include "picture/scaler.h"
#include "picture/video.h"

#define STILL_INTERVAL_US 1e6

enum {
    WHITE_OF_12_BITS = 4095
};

struct Footage {
    Video *video;
    TimedImages images; /* unless there is a video */
    FootageFacts facts;
    double rate;
    size_t frames;      /* given so far */
    int bits;           /* 0 unless they were set */
    unsigned brightest; /* of deep frames, until one is over WHITE_OF_12_BITS */
    Raster frame, scaled;
    Scaler scaler;
    Arena arena;
};

/* Leaves the first of them in `frame`. */
static bool open_images(Footage *self, const char *path, LoomError *error)
{
    if (!(is_folder(path)
              ? timed_images_list(path, self->rate > 0, &self->arena, &self->images, error)
              : LIST_ADD(&self->images, (TimedImage){.path = path}, error)) ||
        !image_decode(self->images.items->path, &self->frame, error))
        return false;
    size_t gaps = self->images.count - 1;
    int64_t span = self->images.items[gaps].t - self->images.items->t;
    self->facts =
        (FootageFacts){self->frame.size, span ? (double)span / (double)gaps : STILL_INTERVAL_US};
    return true;
}

static bool open_video(Footage *self, const char *path, LoomError *error)
{
    VideoFacts facts = {0};
    self->video = video_open(path, &facts, error);
    self->facts = (FootageFacts){facts.size, facts.interval_us};
    return self->video;
}

Footage *footage_open(const char *path, double rate, FootageFacts *facts, LoomError *error)
{
    Footage *self = memory_new(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (Footage){.rate = rate};
    if (!(is_folder(path) || is_image_path(path) ? open_images : open_video)(self, path, error)) {
        footage_close(self);
        return NULL;
    }
    if (rate > 0)
        self->facts.interval_us = 1e6 / rate;
    *facts = self->facts;
    return self;
}

static bool same_size(LoomSensor a, LoomSensor b)
{
    return a.width == b.width && a.height == b.height;
}

static bool next_image(Footage *self, int64_t *t_us, LoomError *error)
{
    if (self->frames)
        raster_free(&self->frame);
    if (self->frames >= self->images.count)
        return true;
    const TimedImage *image = &self->images.items[self->frames];
    *t_us = image->t;
    if (self->frames && !image_decode(image->path, &self->frame, error))
        return false;
    LoomSensor size = self->frame.size, first = self->facts.size;
    return same_size(size, first) ||
           loom_fail(error, "%.800s is %dx%d, and the images before it are %dx%d", image->path,
                     size.width, size.height, first.width, first.height);
}

void footage_set_bits(Footage *self, int bits)
{
    self->bits = bits;
}

static bool use_range(Footage *self, LoomError *error)
{
    if (!self->frame.deep || (!self->bits && self->brightest > WHITE_OF_12_BITS))
        return true;
    unsigned brightest = raster_brightest(&self->frame), white = (1U << self->bits) - 1;
    self->brightest = MAX(self->brightest, brightest);
    if (!self->bits)
        return true;
    if (brightest > white)
        return loom_fail(error, "frame %zu has the value %u, which does not fit bits=%d",
                         self->frames, brightest, self->bits);
    raster_stretch(&self->frame, white);
    return true;
}

bool footage_lacks_range(const Footage *self)
{
    return !self->bits && self->brightest && self->brightest <= WHITE_OF_12_BITS;
}

bool footage_next(Footage *self, LoomSensor size, const Raster **frame, int64_t *t_us,
                  LoomError *error)
{
    *t_us = 0;
    *frame = NULL;
    if (!(self->video ? video_next(self->video, size, &self->frame, t_us, error)
                      : next_image(self, t_us, error)))
        return false;
    if (!self->frame.pixels)
        return true;
    if (!use_range(self, error))
        return false;
    if (self->rate > 0)
        *t_us = llround((double)self->frames * self->facts.interval_us);
    self->frames++;
    bool fits = same_size(self->frame.size, size);
    *frame = fits ? &self->frame : &self->scaled;
    return fits || scaler_resize(&self->scaler, &self->frame, size, &self->scaled, error);
}

const char *footage_damage(const Footage *self)
{
    return self->video ? video_damage(self->video) : NULL;
}

void footage_close(Footage *self)
{
    if (!self)
        return;
    video_close(self->video);
    free(self->images.items);
    raster_free(&self->frame);
    raster_free(&self->scaled);
    scaler_free(&self->scaler);
    arena_free(&self->arena);
    free(self);
}
